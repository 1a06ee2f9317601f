"""The tabs at the top of the screen, and the keys at its foot."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import ActiveBinding
from textual.containers import HorizontalGroup
from textual.screen import Screen
from textual.widgets import Static

from syncmill.tui.text import joined, line


class _Tab(Static):
    """A tab's name, which can be clicked."""

    async def on_click(self) -> None:
        await self.app.run_action(f"tab('{self.name}')")


class TabBar(HorizontalGroup):
    """The tabs, and in the corner the project's name or the number of live jobs."""

    def __init__(self, names: Sequence[str]) -> None:
        self._tabs = []
        for number, name in enumerate(names, 1):
            shortcut = f"{number} " if len(names) > 1 else ""
            label = Text.assemble((shortcut, "dim"), name.title())
            self._tabs.append(_Tab(label, name=name, classes="tab"))
        self._corner = Static(id="corner")
        super().__init__(*self._tabs, self._corner)

    def choose(self, name: str) -> None:
        for tab in self._tabs:
            tab.set_class(tab.name == name, "chosen")

    def show(self, project: str, jobs: int) -> None:
        if jobs:
            words = " running" if self.app.size.width >= 90 else ""
            shown = Text.assemble((f"● {jobs}{words}", "cyan"))
        else:
            shown = line(project, "dim")
        if shown != self._corner.content:
            self._corner.update(shown, layout=False)


def explained_keys(screen: Screen[object]) -> list[ActiveBinding]:
    """List our keys, with those of the view first. Textual's second key that quits is left out."""
    return [active for name, active in screen.active_bindings.items() if active.binding.tooltip and name != "ctrl+q"]


class KeyBar(Static):
    """The keys, on as many lines as they need. Textual's footer has one, which at 80 columns would hide half."""

    def on_resize(self) -> None:
        self.show()

    def show(self) -> None:
        width = self.app.size.width - 2
        rows = [Text()]
        for active in explained_keys(self.screen):
            if not active.binding.show:
                continue
            label = self._label(active)
            if rows[-1].cell_len + 2 + label.cell_len > width:
                rows.append(Text())
            rows[-1] = joined(rows[-1], label)
        keys = Text("\n").join(rows)
        if keys != self.content:
            self.update(keys)

    def _label(self, active: ActiveBinding) -> Text:
        name = self.app.get_key_display(active.binding)
        description = f" {active.binding.description}"
        if active.enabled:
            return Text.assemble((name, "bold yellow"), description)
        return Text.assemble((name, "dim"), (description, "dim"))
