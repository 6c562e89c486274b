"""The plugin that records one app."""

from typing import Any

from google.adk.plugins.base_plugin import BasePlugin

from adkprof.capture.filing import warm_up
from adkprof.capture.hooks import install
from adkprof.capture.journal import Journal, plugin_journal
from adkprof.capture.writer import writer
from adkprof.settings import store_folder


class ProfilerPlugin(BasePlugin):
    """Records the model calls of the app that has it, for `adkprof report`.

        app = App(name="shop", root_agent=agent, plugins=[ProfilerPlugin()])

    It has no callbacks, which other plugins could cut off and which never see the final request.
    It marks its app for the recorder's hooks, so its place among the plugins does not matter.
    """

    def __init__(self, name: str = "adkprof") -> None:
        super().__init__(name=name)
        self._journal: Journal | None = None
        install()

    def open_adkprof_journal(self) -> Journal:
        """The store is chosen at the first invocation, once the app's `.env` has been loaded."""
        if self._journal is None:
            self._journal = plugin_journal(store_folder())
            writer.submit(warm_up)
        return self._journal

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_journal": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        install()  # this may be another process
