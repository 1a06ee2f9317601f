"""The tabs at the top of the screen, and the keys at its foot."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import ActiveBinding
from textual.containers import HorizontalGroup
from textual.screen import Screen
from textual.widgets import Static

from syncmill.tui.text import joined, line


class _Tab(Static):
    async def on_click(self) -> None:
        await self.app.run_action(f"tab('{self.name}')")


class TabBar(HorizontalGroup):
    def __init__(self, names: Sequence[str]) -> None:
        numbers = [f"{number} " * (len(names) > 1) for number in range(1, len(names) + 1)]
        labels = [Text.assemble((number, "dim"), name.title()) for number, name in zip(numbers, names, strict=True)]
        self._tabs = [_Tab(label, name=name, classes="tab") for label, name in zip(labels, names, strict=True)]
        self._corner = Static(id="corner")
        super().__init__(*self._tabs, self._corner)

    def choose(self, name: str) -> None:
        for tab in self._tabs:
            tab.set_class(tab.name == name, "chosen")

    def show(self, project: str, jobs: int) -> None:
        words = " running" * (self.app.size.width >= 90)
        if (
            shown := Text.assemble((f"● {jobs}{words}", "cyan")) if jobs else line(project, "dim")
        ) != self._corner.content:
            self._corner.update(shown, layout=False)


def explained_keys(screen: Screen[object]) -> list[ActiveBinding]:
    """Ours, with those of the view first. Textual has a second key that quits."""
    return [each for name, each in screen.active_bindings.items() if each.binding.tooltip and name != "ctrl+q"]


class KeyBar(Static):
    """Textual's footer has one line, which at 80 columns would hide half the keys."""

    def on_resize(self) -> None:
        self.show()

    def show(self) -> None:
        rows, width = [Text()], self.app.size.width - 2
        for _, binding, works, _ in (each for each in explained_keys(self.screen) if each.binding.show):
            name = (self.app.get_key_display(binding), "bold yellow" if works else "dim")
            shown = Text.assemble(name, (f" {binding.description}", "" if works else "dim"))
            if rows[-1].cell_len + 2 + shown.cell_len > width:
                rows.append(Text())
            rows[-1] = joined(rows[-1], shown)
        if (keys := Text("\n").join(rows)) != self.content:
            self.update(keys)
