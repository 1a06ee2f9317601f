"""Reading and rewriting the arguments of `go test`."""

import re
import subprocess
from collections.abc import Collection, Sequence

# The flags whose value may be the next argument, which would otherwise look like a package.
_TAKES_VALUE = frozenset(
    """C asmflags bench benchtime blockprofile blockprofilerate buildmode compiler count covermode coverpkg coverprofile
    cpu cpuprofile exec fuzz fuzzminimizetime fuzztime gccgoflags gcflags installsuffix ldflags list memprofile
    memprofilerate mod modfile mutexprofile mutexprofilefraction o outputdir overlay p parallel pgo pkgdir run shuffle
    skip tags timeout toolexec trace vet""".split()
)
_SWITCHES = frozenset(
    """a artifacts asan benchmem buildvcs c cover failfast fullpath i json linkshared modcacherw msan n race short
    trimpath v work x""".split()
)
_NO_ORDINARY_RUN = ("c", "fuzz", "h", "help", "i", "list", "n")
_SELECTS_PACKAGES = ("asan", "mod", "modfile", "msan", "overlay", "race", "tags")
# A further run of some tests selects them itself, and must not overwrite the files that the first run wrote.
_ONLY_IN_FIRST_RUN = frozenset("bench blockprofile coverprofile cpuprofile memprofile mutexprofile o run trace".split())
_TEST_NAME = re.compile(r"(?:Test|Example|Fuzz)\w*$", re.MULTILINE)


def _split_flag(argument: str) -> tuple[str, str]:
    """Return a flag's name and value. Go also takes `--name` and `-test.name`."""
    name, equals, value = argument.lstrip("-").removeprefix("test.").partition("=")
    return name, value if equals else "true"


def _is_flag(argument: str, name: str) -> bool:
    return argument.startswith("-") and _split_flag(argument)[0] == name


class GoCommand:
    """One `go test` command. Raises ValueError for any other."""

    def __init__(self, arguments: Sequence[str]) -> None:
        rest = list(arguments)
        # `-C dir` has to be the first flag, before or after `test`.
        self._directory = self._take_directory(rest)
        if rest[:1] != ["test"]:
            raise ValueError("not go test")
        del rest[0]
        self._directory += self._take_directory(rest)
        self.patterns: list[str] = []
        # The arguments before and after the patterns. A flag and its value are one item.
        self._before: list[list[str]] = []
        self._after: list[list[str]] = []
        self._defaults = dict(_split_flag(flag) for flag in self._ask("env", "GOFLAGS").split())
        self._flags = dict(self._defaults)
        self._read(rest)
        if any(self.has(name) for name in _NO_ORDINARY_RUN):
            raise ValueError("no tests are run")

    @staticmethod
    def _take_directory(rest: list[str]) -> list[str]:
        if not rest or not _is_flag(rest[0], "C"):
            return []
        if "=" in rest[0]:
            return [rest.pop(0)]
        return [rest.pop(0), rest.pop(0)]

    def _read(self, rest: list[str]) -> None:
        """Sort the arguments into the package patterns, and what comes before and after them."""
        is_past_patterns = False
        while rest:
            words = [rest.pop(0)]
            if words[0].startswith("-"):
                name, value = _split_flag(words[0])
                if name in _TAKES_VALUE and "=" not in words[0] and rest:
                    value = rest.pop(0)
                    words.append(value)
                self._flags[name] = value
                # No package follows `-args`, or a flag of the test's own.
                if self.patterns or name not in _TAKES_VALUE | _SWITCHES:
                    is_past_patterns = True
                if self._is_replaced(words[0]):
                    continue
            if is_past_patterns:
                self._after.append(words)
            elif words[0].startswith("-"):
                self._before.append(words)
            else:
                self.patterns += words

    def _is_replaced(self, flag: str) -> bool:
        """True for a flag that would stop the run early or, as `-v=false` does, turn off its events."""
        name, _ = _split_flag(flag)
        is_the_tests_own = "args" in self._flags and not flag.lstrip("-").startswith("test.")
        return name in ("failfast", "json", "v") and not is_the_tests_own

    def has(self, name: str) -> bool:
        """True if the flag is on, in the command or in GOFLAGS."""
        return self._flags.get(name, "false").lower() not in ("false", "f", "0")

    def packages(self) -> dict[str, str]:
        """Return the folder of each package that the command names, by its import path."""
        flags = [f"-{name}={self._flags[name]}" for name in _SELECTS_PACKAGES if name in self._flags]
        listing = self._ask("list", "-e", "-find", "-f={{.ImportPath}}\t{{.Dir}}", *flags, *self.patterns)
        return dict(line.split("\t", 1) for line in listing.splitlines())

    def argv(self, patterns: Sequence[str]) -> list[str]:
        """Return the command that runs every test of `patterns` and reports in JSON."""
        return ["go", "test", *self._directory, *self._reporting_flags(), *self._arguments(patterns)]

    def argv_for_tests(self, patterns: Sequence[str], selection: str) -> list[str]:
        """Return the command for a further run, of the tests whose names match `selection`."""
        arguments = self._arguments(patterns, _ONLY_IN_FIRST_RUN)
        return ["go", "test", *self._directory, *self._reporting_flags(), f"-run={selection}", *arguments]

    def tests(self, patterns: Sequence[str]) -> list[str]:
        """List the top-level tests that the command selects in one package. Raises ValueError if it picks subtests."""
        selection = self._flags.get("run") or "."
        if "/" in selection:
            raise ValueError("subtests cannot be listed")
        listing = self._ask("test", f"-list={selection}", *self._arguments(patterns, _ONLY_IN_FIRST_RUN))
        # What the package prints as it starts may run into the first name.
        tests = _TEST_NAME.findall(listing)
        if not tests:
            raise ValueError("no test was listed")
        return tests

    def _reporting_flags(self) -> list[str]:
        if "failfast" in self._defaults:
            return ["-json", "-failfast=false"]
        return ["-json"]

    def _arguments(self, patterns: Sequence[str], left_out: Collection[str] = ()) -> list[str]:
        """Return the user's arguments around `patterns`, but for the flags that `left_out` names."""
        arguments: list[str] = []
        for words in (*self._before, patterns, *self._after):
            is_left_out = words and any(_is_flag(words[0], name) for name in left_out)
            if not is_left_out:
                arguments += words
        return arguments

    def _ask(self, subcommand: str, *arguments: str) -> str:
        # A `-json` in GOFLAGS would apply to these commands too.
        argv = ["go", subcommand, *self._directory, "-json=false", *arguments]
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
