"""The tabs at the top of the screen, and the keys at its foot."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import ActiveBinding
from textual.containers import HorizontalGroup
from textual.screen import Screen
from textual.widgets import Static

from syncmill.tui.text import joined, line

_ONLY_ON_A_TAB = ("new_run", "ask", "quit")
"""These work everywhere, but a view that was opened from a tab needs the room for its own keys."""


class _Tab(Static):
    """A tab's name, which can be clicked."""

    async def on_click(self) -> None:
        await self.app.run_action(f"tab('{self.name}')")


class TabBar(HorizontalGroup):
    """The tabs, and in the corner the project's name or the number of live jobs."""

    def __init__(self, names: Sequence[str]) -> None:
        self._tabs = []
        for number, name in enumerate(names):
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
            shown = line(project if self._corner.size.width > 8 else "", "dim")
        if shown != self._corner.content:
            self._corner.update(shown, layout=False)


def explained_keys(screen: Screen[object]) -> list[ActiveBinding]:
    """List our keys, with those of the view first. Textual's second key that quits is left out."""
    return [active for name, active in screen.active_bindings.items() if active.binding.tooltip and name != "ctrl+q"]


class KeyBar(Static):
    """The keys that work now, on as many lines as they need. Textual's footer has only one."""

    def on_resize(self) -> None:
        self.show()

    def show(self) -> None:
        width = self.app.size.width - 2
        rows = [Text()]
        usable = [active for active in explained_keys(self.screen) if active.binding.show and active.enabled]
        if any(active.binding.action == "back" for active in usable):
            usable = [active for active in usable if active.binding.action not in _ONLY_ON_A_TAB]
        for active in usable:
            label = self._label(active)
            if rows[-1].cell_len + 2 + label.cell_len > width:
                rows.append(Text())
            rows[-1] = joined(rows[-1], label)
        keys = Text("\n").join(rows)
        if keys != self.content:
            self.update(keys)

    def _label(self, active: ActiveBinding) -> Text:
        name = self.app.get_key_display(active.binding)
        return Text.assemble((name, "bold yellow"), f" {active.binding.description}")
