"""Sorting the keys from one source of settings into those that take effect, those that do not, and the unknown."""

from typing import Any, NamedTuple, NoReturn

from syncmill.config.keys import INERT, INERT_AND_USER_ONLY
from syncmill.config.trust import field_at, fields_of
from syncmill.system.places import config_file
from syncmill.system.problem import Problem, nearest

SEE_EXAMPLE = "syncmill.toml.example shows every setting."

Table = dict[str, Any]


class SettingsSource(NamedTuple):
    """A file or a variable that settings come from. Sifting it adds to `notices` and `inert`."""

    name: str
    is_users_own: bool
    notices: list[str]
    inert: list[str]

    def sift(self, table: Table, shape: Any, prefix: str = "") -> Table:
        """Keep the keys that take effect, note those that do not, and refuse the unknown."""
        if shape is Any:
            return table
        kept = {}
        for key, value in table.items():
            dotted = prefix + key
            field = field_at(shape, key)
            is_user_only = dotted in INERT_AND_USER_ONLY or (field is not None and not field.repo_may_set)
            if is_user_only and not self.is_users_own:
                if value != ".":  # `repo_root = "."` asks for what happens anyway
                    self.notices.append(f"{self.name}: `{dotted}` is ignored here; it belongs in {config_file()}")
            elif dotted == "gate.network" and value is True and not self.is_users_own:
                continue  # it is the default, so all that it could do is to undo the user's `false`
            elif dotted in INERT:
                self.inert.append(f"{dotted} ({self.name})")
            elif field and isinstance(value, dict):
                kept[key] = self.sift(value, field.shape, f"{dotted}.")
            elif field:
                kept[key] = value
            elif isinstance(value, dict) and key in _inert_keys_under(prefix):
                self.sift(value, None, f"{dotted}.")
            else:
                self._refuse(key, shape, prefix)
        return kept

    def _refuse(self, key: str, shape: Any, prefix: str) -> NoReturn:
        closest = nearest(key, {*fields_of(shape), *_inert_keys_under(prefix)})
        if closest:
            raise Problem(f"{self.name}: unknown key `{prefix}{key}`", f"Did you mean `{prefix}{closest}`?")
        raise Problem(f"{self.name}: `{prefix.removesuffix('.')}` is not a table", SEE_EXAMPLE)


def _inert_keys_under(prefix: str) -> set[str]:
    """Return the keys of a table that are inert, or that lead to an inert one."""
    return {key.removeprefix(prefix).partition(".")[0] for key in INERT if key.startswith(prefix)}
