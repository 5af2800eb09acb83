"""The loop of `askance serve`."""

import logging
from contextlib import ExitStack, closing

from askance.adapters.clock import read_clock
from askance.adapters.folder import Folder
from askance.adapters.key_file import load_identity, trust_line
from askance.adapters.mqtt import Connected, Link, Message
from askance.adapters.signals import stop_requests
from askance.adapters.systemd import Supervisor
from askance.adapters.trainer_config import TrainerConfig
from askance_trainer.fleet.local import LocalWorkers
from askance_trainer.fleet.service import SUBSCRIPTIONS, Service
from askance_trainer.fleet.store.fleet_store import open_store
from askance_trainer.fleet.task import Workers

_TICK_S = 0.25
_BUFFER_BYTES = 64 * 2**20  # a window of chunks for each of 300 devices

log = logging.getLogger(__name__)


def run_service(config: TrainerConfig) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    identity = load_identity(config.state_dir)
    client_id = f"askance.trainer.{identity.fingerprint[:5]}"
    link = Link(config.broker, client_id, SUBSCRIPTIONS, buffer_bytes=_BUFFER_BYTES)
    with ExitStack() as stack:
        stack.enter_context(Folder(config.state_dir).locked())
        store = stack.enter_context(open_store(config.state_dir))
        if config.receivers:
            from askance_trainer.notify.notifier import notifying  # only they need Apprise

            stack.enter_context(notifying(config.receivers, store))
        stopping = stack.enter_context(stop_requests(link.wake))
        workers = stack.enter_context(closing(_workers(config)))
        service, supervisor = Service(identity, store, workers, link.wake), Supervisor()
        log.info("a device trusts this trainer with: %s", trust_line(identity))
        with link:
            supervisor.ready()
            while not stopping():
                _turn(service, link)
                supervisor.alive(read_clock().monotonic)
        supervisor.stopping()
        service.stop()
    log.info("stopped; messages refused: %d", service.refused_messages)


def _turn(service: Service, link: Link) -> None:
    messages, sends = [], []
    for event in link.poll(_TICK_S):
        if isinstance(event, Message):
            messages.append((event.topic, event.payload))
        elif isinstance(event, Connected):
            log.info("connected to the broker")
            sends += service.connected()
        else:
            log.warning("%s", event.cause)
    for send in [*sends, *service.step(messages, read_clock())]:
        link.publish(send.topic, send.payload)


def _workers(config: TrainerConfig) -> Workers:
    if config.dask_scheduler is None:
        return LocalWorkers(config.workers, config.job_timeout_s)
    from askance_trainer.fleet.cluster import ClusterWorkers

    return ClusterWorkers(config.dask_scheduler, config.job_timeout_s)
