"""What a name means, across the files of a DAG folder."""

import ast
import functools
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from triggerer.audit import offer
from triggerer.audit.script import MAX_FILE_BYTES, Binding, Script
from triggerer.errors import UsageError

#: A dotted name from outside the folder, or a node of one of its files, or None when it cannot be told.
Meaning: TypeAlias = str | ast.AST | None

MAX_STEPS = 40
_NEVER_LOCAL = {*sys.stdlib_module_names, *offer.AIRFLOW_ROOTS, "triggerer", "pendulum"}


def read_file(path: Path) -> bytes:
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise UsageError("it is not a regular file")
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(str(error.strerror)) from None


class Project:
    """The audited files, and the modules beside them that they import. `contents` stands in for the disk."""

    def __init__(self, contents: Mapping[Path, bytes], roots: Sequence[Path]) -> None:
        self._roots = roots
        self._loaded: dict[Path, Script | None] = {}
        self._owners: dict[ast.AST, Script] = {}
        self._modules: dict[tuple[Path, str], Script | None] = {}
        self.imported_by = functools.cache(lambda script: list(self._imported_by(script)))
        self.load_order = functools.cache(self._find_load_order)
        self._changes_in = functools.cache(self._find_changes)
        self._as_made = False
        self.errors: dict[Path, str] = {}
        self.scripts = [script for path in contents if (script := self._load(path, contents[path]))]

    def _load(self, path: Path, content: bytes | None = None) -> Script | None:
        if (real := path.resolve()) not in self._loaded:
            self._loaded[real] = None
            try:
                script = self._loaded[real] = Script(path, read_file(path) if content is None else content)
                self._owners.update(dict.fromkeys(script.nodes, script))
            except UsageError as error:
                self.errors[path] = str(error)
        return self._loaded[real]

    def script_of(self, node: ast.AST) -> Script:
        return self._owners[node]

    def _module(self, folder: Path, dotted: str) -> Script | None:
        if (folder, dotted) not in self._modules:
            name = dotted.lstrip(".")
            above = [folder, *folder.parents]
            if level := len(dotted) - len(name):
                places = above[level - 1 : level]
            else:  # Airflow puts its DAG and plugin folders on the path, and people audit either, or the two's parent.
                near = [each for each in above if any(each.is_relative_to(root.parent) for root in self._roots)]
                places = [each / inner for each in near for inner in ("", "plugins", "dags")]
            stems = [place.joinpath(*name.split(".")) for place in places if place.name != "site-packages"]
            files = (path for stem in stems for path in (stem / "__init__.py", Path(f"{stem}.py")))
            found = next((path for path in files if os.path.isfile(path)), None)
            self._modules[folder, dotted] = self._load(found) if found else None
        return self._modules[folder, dotted]

    def locate(self, script: Script, dotted: str) -> tuple[Script, list[str]] | None:
        """The file that an imported name comes from, and the rest of the name."""
        name = dotted.lstrip(".")
        dots, parts = dotted.removesuffix(name), name.split(".")
        if not dots and (parts[0] in _NEVER_LOCAL or offer.is_ours(dotted)):
            return None
        for length in range(len(parts), -1 if dots else 0, -1):
            if module := self._module(script.path.absolute().parent, dots + ".".join(parts[:length])):
                return module, parts[length:]
        return None

    def _imported_by(self, script: Script) -> Iterator[tuple[ast.alias, Script]]:
        for _, alias, dotted in script.imports():
            whole = alias.name if isinstance(script.parents[alias], ast.Import) else dotted
            if (found := self.locate(script, whole)) and found[0] is not script:
                yield alias, found[0]

    def origin(self, node: ast.AST | None) -> Meaning:
        """The `meaning` of a dict as it was made, whatever changes it afterwards."""
        self._as_made = True
        try:
            return self.meaning(node)
        finally:
            self._as_made = False

    def changes(self, made: ast.AST, use: ast.AST, attribute: str | None = None) -> Iterator[tuple[ast.AST, bool]]:
        """What may have changed an object, or an attribute of it, by the time of `use`; and whether it surely has."""
        here = self.script_of(use)
        for script in self.load_order(here):
            for change in self._changes_in(script).get((made, attribute), ()):
                if (ran := script.ran_before(change, use if script is here else None)) is not False:
                    yield change, bool(ran)
        if next(here.scopes(use)) is not here.tree:  # Another file may change it, and then call this function.
            for script in self.scripts:
                if script is not here and here in self.load_order(script):
                    yield from ((change, False) for change in self._changes_in(script).get((made, attribute), ()))

    def _find_changes(self, script: Script) -> dict[tuple[Meaning, str | None], list[ast.AST]]:
        found: dict[tuple[Meaning, str | None], list[ast.AST]] = defaultdict(list)
        for change, changed in script.changes.items():
            if isinstance(changed, ast.Attribute) and isinstance(owner := self.origin(changed.value), ast.Call):
                found[owner, changed.attr].append(change)
            else:
                found[self.origin(changed), None].append(change)
        return found

    def _find_load_order(self, script: Script) -> list[Script]:
        """The modules that a file imports, also through others, and then itself."""
        found = [script]
        for each in found:
            found += dict.fromkeys(other for _, other in self.imported_by(each) if other not in found)
        return found[::-1]

    def meaning(self, node: ast.AST | None, steps: int = 0) -> Meaning:
        """What an expression stands for, through imports and plain assignments. Any other expression is itself."""
        if node is None or steps > MAX_STEPS:
            return None
        script = self.script_of(node)
        if isinstance(node, ast.Name):
            found = script.possible(node)
            if found:
                return self._bound(script, node.id, found, steps)
            return self._starred(script, node.id, steps) or f"builtins.{node.id}"
        if isinstance(node, ast.Attribute):
            return self._member(script, self.meaning(node.value, steps + 1), node.attr, steps)
        return node

    def _bound(self, script: Script, name: str, found: list[Binding], steps: int) -> Meaning:
        # Several imports of one name are the same class under try and except, at its old and new address.
        if len(found) > 1 and not all(isinstance(each.target, str) for each in found):
            return None
        target = found[0].target
        if isinstance(target, str):
            return self._imported(script, target, steps + 1)
        meant = self.meaning(target, steps + 1)
        is_changed = not self._as_made and isinstance(meant, ast.AST) and script.is_changed(name, found[0])
        return None if is_changed else meant

    def _imported(self, script: Script, dotted: str, steps: int) -> Meaning:
        if not (found := self.locate(script, dotted)):
            return dotted
        meant: Meaning = found[0].tree
        for name in found[1]:
            meant = self._member(script, meant, name, steps + 1)
        return meant

    def _member(self, script: Script, owner: Meaning, name: str, steps: int) -> Meaning:
        if steps > MAX_STEPS:
            return None
        if isinstance(owner, str):
            return self._imported(script, f"{owner}.{name}", steps)
        if not isinstance(owner, ast.Module | ast.ClassDef):
            return None
        home = self.script_of(owner)
        if found := home.bindings.get((owner, name)):
            return self._bound(home, name, found, steps)
        if home.path.name == "__init__.py" and (inner := self._module(home.path.absolute().parent, f".{name}")):
            return inner.tree
        return self._starred(home, name, steps)

    def _starred(self, script: Script, name: str, steps: int) -> Meaning:
        for _, target in script.bindings.get((script.tree, "*"), ()):
            meant = self._imported(script, str(target).removesuffix("*") + name, steps + 1)
            if isinstance(meant, ast.AST) or (meant and offer.counterpart(meant)):
                return meant
        return None

    def lineage(self, meant: Meaning, steps: int = 0) -> tuple[list[ast.ClassDef], str | None]:
        """The folder's own classes that a class is made of, nearest first, and the outside name that they rest on."""
        if not isinstance(meant, ast.ClassDef) or steps > MAX_STEPS:
            return [], meant if isinstance(meant, str) else None
        classes, roots = [meant], []
        for base in meant.bases:
            above, root = self.lineage(self.meaning(base), steps + len(meant.bases))
            classes += above
            roots += [root] if root else []
        roots.sort(key=lambda root: (not offer.is_sensor(root), not offer.counterpart(root)))
        return classes, roots[0] if roots else None
