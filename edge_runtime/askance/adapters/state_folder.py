"""From a config to a `Device` on its state folder."""

import errno
import functools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from askance.adapters.config import Config
from askance.adapters.folder import Folder
from askance.adapters.inference import available_providers
from askance.adapters.key_file import load_identity
from askance.adapters.log_store import LogStore
from askance.adapters.models import load_model, read_model_file
from askance.core.errors import AskanceError
from askance.core.kinds import make_watcher
from askance.core.model import Model
from askance.node.actions import Now
from askance.node.device import Device, DeviceDeps
from askance.node.event_queue import EventQueue
from askance.node.scoring.ordered_watcher import StreamConfig
from askance.protocol.formats import NewerFormat
from askance.protocol.keys import Identity
from askance.protocol.names import check_name
from askance.version import VERSION

_ENGINES_KEPT = 3


@contextmanager
def open_device(config: Config, now: Now) -> Iterator[Device]:
    available_providers()  # with no ONNX Runtime, say so now and not when the first model comes
    name, folder = check_name(config.device or ""), Folder(config.state_dir)
    events = EventQueue(now.wall)
    with ExitStack() as stack:
        _claim(folder, stack)
        identity = _identity(folder, events)
        if identity and config.trainer.fingerprint is None:
            events.notice("unpaired", how_to_pair(name, identity))
        store = LogStore(folder.path, functools.partial(events.problem, "damage"))
        deps = DeviceDeps(
            name=name,
            version=VERSION,
            run=secrets.token_hex(8),
            identity=identity or Identity.generate(),
            trainer=config.trainer.fingerprint if identity else None,
            config=StreamConfig(config.stream, config, make_watcher),
            sources={name: sensor.source for name, sensor in config.sensors.items()},
            training=config.training,
            configured=_configured(config),
            load_model=functools.partial(_load_model, config),
            files=folder,
            store=stack.enter_context(closing(store)),
        )
        yield Device(deps, events)


def how_to_pair(name: str, identity: Identity) -> str:
    return (
        "no trainer is paired, so no model will be trained or updated. To pair one, run "
        f"`askance fleet approve {name} {identity.fingerprint}` on the trainer, add the line that "
        "it prints to this device's config, and restart the device"
    )


def _load_model(config: Config, data: bytes) -> Model:
    """TensorRT builds an engine for each model, and those of old models must not pile up."""
    engines = config.state_dir / "engines"
    for folder in sorted(engines.glob("*"), key=os.path.getmtime)[:-_ENGINES_KEPT]:
        shutil.rmtree(folder, ignore_errors=True)
    return load_model(data, config.provider, engines)


def _claim(folder: Folder, stack: ExitStack) -> None:
    try:
        folder.make()
        stack.enter_context(folder.locked())
    except OSError as error:
        # A failing disk must not stop the scoring, but a mistaken path should be fixed now.
        if error.errno not in (errno.EROFS, errno.ENOSPC):
            raise AskanceError(
                f"cannot use the state_dir {folder.path}: {error.strerror}"
            ) from None


def _identity(folder: Folder, events: EventQueue) -> Identity | None:
    try:
        return load_identity(folder.path)
    except NewerFormat:
        raise
    except (AskanceError, OSError) as error:
        events.problem("key", f"no trainer can be reached without this device's key: {error}")
        return None


def _configured(config: Config) -> bytes | AskanceError | None:
    try:
        return None if config.model is None else read_model_file(config.model)
    except AskanceError as error:
        return error
