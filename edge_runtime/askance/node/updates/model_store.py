"""The models that a device can run: its releases, and the one named in its config."""

from collections.abc import Callable

from askance.core.errors import AskanceError
from askance.core.model import Model
from askance.node.scoring.ordered_watcher import StreamConfig
from askance.protocol.messages import BlobRef, Release
from askance.protocol.transfer import Files


class ModelStore:
    """The config's model counts as release 0."""

    def __init__(
        self,
        files: Files,
        config: StreamConfig,
        load_model: Callable[[bytes], Model],
        configured: bytes | AskanceError | None,
    ) -> None:
        self.files = files
        self._config, self._load_model = config, load_model
        self.config_error = configured if isinstance(configured, AskanceError) else None
        self._configured = configured if isinstance(configured, bytes) else b""
        self.configured = None
        if self._configured:
            self.configured = Release(0, BlobRef.of(self._configured, "model"))

    def read(self, name: str, offset: int = 0, size: int = -1) -> bytes:
        if self.configured and name == self.configured.model.name:
            return self._configured[offset : None if size < 0 else offset + size]
        return self.files.read(name, offset, size)

    def is_whole(self, blob: BlobRef) -> bool:
        try:
            return BlobRef.of(self.read(blob.name), "model") == blob
        except OSError:
            return False

    def load(self, release: Release) -> Model:
        """A model that has passed its self-test and fits the config."""
        try:
            model = self._load_model(self.read(release.model.name))
        except OSError as error:
            raise AskanceError(f"cannot read its file: {error}") from error
        self._config.stream_for(model)
        return model
