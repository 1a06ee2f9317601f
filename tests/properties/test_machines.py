"""Two machines with random edits, syncs and pulls always settle, and lose no edit.

For more scenes: `pytest tests/properties/test_machines.py --seeds 200`.
"""

import random
import re

from two_machines import CANON, CLAUDE, OTHER, PLAIN, Machine, make_origin

PRIVATE = ".private/AGENTS.md"
_RULE = re.compile(r"^- Rule (\d+) holds\.\n", re.MULTILINE)
_BLOCK = re.compile(r"<!-- syncmill:begin.*<!-- syncmill:end -->\n", re.DOTALL)
_STEPS = 10


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


def rule(number):
    return f"- Rule {number} holds.\n"


class Scene:
    """Two machines, and what each rule should come to. No two edits of one rule cross, so that is never in doubt."""

    def __init__(self, cli, path, seed):
        self.chance = random.Random(seed)
        self.numbers = iter(range(1000))
        self.has_folder = seed % 2 == 0
        self.source_of = {}
        """The tracked file whose own text has each rule."""
        self.heading_of = {}
        self.wanted = set()
        self.unwanted = set()
        self.deleted_in_block = set()
        self.written_again = set()
        """These are typed text from then on, which a change to their source leaves alone."""
        files = {name: self._own_text(name) for name in (CLAUDE, PLAIN, OTHER)}
        self.origin = make_origin(path, files | {"dotfiles/syncmill/README.md": "Shared.\n"})
        self.machines = [self.machine(cli, path / "laptop", "claude", "plain", "other")]
        self.machines.append(self.machine(cli, path / "at/office", "claude", *self.chance.choice([["plain"], []])))

    def _own_text(self, name):
        sections = []
        for heading in ("Always", "Never"):
            numbers = [next(self.numbers) for _ in range(3)]
            self.source_of |= dict.fromkeys(numbers, name)
            self.heading_of |= dict.fromkeys(numbers, heading)
            self.wanted.update(numbers)
            sections.append(f"# {heading}\n\n{''.join(map(rule, numbers))}")
        return "\n".join(sections)

    def machine(self, cli, path, *tools):
        machine = Machine(cli, path, self.origin, tools)
        if self.has_folder:
            machine.sync("share", "dotfiles/syncmill")
        return machine

    def edit(self, machine):
        """Add, correct or delete a rule, in a file's own text or in a block."""
        in_block = self.chance.random() < 0.6
        names = [PLAIN, OTHER] if in_block else [CLAUDE, PLAIN, OTHER]
        name = self.chance.choice([*names, CANON, PRIVATE] if in_block and self.has_folder else names)
        text = machine.read(name)
        block = _BLOCK.search(text)
        start, end = block.span() if block else (len(text), len(text))
        lines = list(_RULE.finditer(text, start, end) if in_block else _RULE.finditer(text, 0, start))
        choices = self.wanted if in_block else self.wanted - self.written_again
        lines = [line for line in lines if int(line[1]) in choices]
        if not lines:
            return
        line = self.chance.choice(lines)
        old = int(line[1])
        action = self.chance.choice(["add", "correct", "delete"])
        new_text = line[0] if action == "add" else ""
        if action != "add":
            self.wanted.remove(old)
            (self.deleted_in_block if in_block else self.unwanted).add(old)
        if action != "delete":
            new = next(self.numbers)
            self.wanted.add(new)
            self.heading_of[new] = self.heading_of[old]
            new_text += rule(new)
            if not in_block:
                self.source_of[new] = name
        before = text[start : line.start()]
        after = text[line.end() :]
        if in_block and action != "add":  # git keeps both, where two machines put one line in different places
            block_end, marker, below = after.partition("<!-- syncmill:end")
            text = text[:start] + before.replace(line[0], "") + new_text + block_end.replace(line[0], "")
            machine.write(name, text + marker + below)
        else:
            machine.write(name, text[: line.start()] + new_text + after)

    def write_again(self, machine):
        """Type into a block a rule that was deleted from one, and whose deletion has reached both machines."""
        name = self.chance.choice([PLAIN, OTHER, *([CANON] if self.has_folder else [])])
        number = self.chance.choice(sorted(self.deleted_in_block) or [None])
        if number is None or rule(number) in machine.read(name):
            return
        self.deleted_in_block.remove(number)
        self.wanted.add(number)
        self.written_again.add(number)
        typed = f"\n# {self.heading_of[number]}\n\n{rule(number)}"
        machine.replace(name, "<!-- syncmill:end", f"{typed}<!-- syncmill:end")

    def settle(self):
        """One round spreads the edits, and by the end of the next each machine has answered the other's."""
        for machine in self.machines * 2:
            self.exchange(machine, syncs=True)

    def remember(self, machine):
        number = next(self.numbers)
        machine.remember(f"fact{number}", f"Private fact {number} of mine.")

    def pull(self, machine):
        """Pull. Own text that conflicts is merged as a person would, and a block is left to sync."""
        conflicts = machine.pull()
        assert set(conflicts) <= {"CLAUDE.md", "AGENTS.md", "OTHER.md"}
        for name in (f"dotfiles/{name}" for name in conflicts):
            own_text, marker, rest = machine.read(name).partition("<!-- syncmill:begin")
            own_text = re.sub(r"(?m)^(<{7}|={7}|>{7}).*\n", "", own_text)
            own_text = _RULE.sub(lambda line: "" if int(line[1]) in self.unwanted else line[0], own_text)
            machine.write(name, own_text + marker + rest)
        if conflicts:
            machine.dotfiles.git("add", "CLAUDE.md")
            machine.sync()
            assert machine.in_git("=======") == set()
            machine.commit()

    def exchange(self, machine, *, syncs):
        self.pull(machine)
        if syncs:
            machine.sync()
        changes = machine.changes()
        machine.push()
        return changes

    def step(self):
        machine = self.chance.choice(self.machines)
        self.edit(machine)
        if self.chance.random() < 0.1:
            self.remember(machine)
        if self.chance.random() < 0.4:
            machine.sync()
        if self.chance.random() < 0.4:
            self.exchange(machine, syncs=self.chance.random() < 0.5)

    def check(self, machine):
        files = {"claude": CLAUDE, "plain": PLAIN, "other": OTHER}
        here = {files.get(tool) for tool in machine.tools}
        for tool in machine.tools:
            has = {int(number) for number in _RULE.findall(machine.loads(tool))}
            # A machine reads the own text of its tools' files only, and a deletion in a block leaves that as it is.
            due = {number for number in self.wanted if self.source_of.get(number, CLAUDE) in here}
            own = {number for number, name in self.source_of.items() if name == files.get(tool)}
            assert due - has == set(), tool
            for heading, text in re.findall(r"(?m)^#+ (.*)\n((?:(?!#).*\n)*)", machine.loads(tool)):
                assert {self.heading_of[int(number)] for number in _RULE.findall(text)} <= {heading}, tool
            assert has & (self.unwanted | (self.deleted_in_block - own)) == set(), tool
        assert machine.in_git("Private fact") == set()


def test_machines_settle_and_lose_no_edit(cli, tmp_path, seed):
    scene = Scene(cli, tmp_path, seed)
    for machine in scene.machines:
        scene.exchange(machine, syncs=True)
    scene.pull(scene.machines[0])
    for _ in range(_STEPS + seed % 4 * _STEPS):
        scene.step()

    scene.settle()
    for _ in range(seed % 3):
        scene.write_again(scene.chance.choice(scene.machines))
        for _ in range(_STEPS // 2):
            scene.step()
        scene.settle()

    newcomer = scene.machine(cli, tmp_path / "new/comer", "claude", "plain")
    for machine in (newcomer, *scene.machines):
        assert scene.exchange(machine, syncs=True) == ""
        scene.check(machine)
