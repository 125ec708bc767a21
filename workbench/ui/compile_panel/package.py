"""The settings of a decoder that becomes a chat package."""

from collections.abc import Collection

from workbench.genai.config.sections import DECODER
from workbench.plans.chat.overview import Overview, packages_decoder, proposed_context
from workbench.records.request.option import Option
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.unused import part_targets
from workbench.ui.compile_panel.form import OptionForm
from workbench.ui.widgets import label


class PackageForm(OptionForm):
    def __init__(self) -> None:
        super().__init__()
        self.cache = label(role="muted")
        self.add_option(OPTIONS["window"])
        self.add_option(OPTIONS["context_length"])
        self.add_row("KV cache", self.cache)
        self.add_option(OPTIONS["memory_budget"])
        self.add_option(OPTIONS["share_weights"])

    def show_package(self, folder: Overview | None, request: Request, offered: Collection[Option]) -> None:
        """It hides itself unless the folder's decoder is packaged."""
        target, options = part_targets(request).get(DECODER), request.package
        if not (folder and folder.lengths and target and packages_decoder(target.id)):
            self.hide()
            return
        context = options.context_length or proposed_context(target, folder.lengths, options.window)
        self.show_only(offered)
        self.show_values(lambda name: context if name == "context_length" else request.get(name))
        self.cache.setText(folder.lengths.cache_size(context))
        self.show()
