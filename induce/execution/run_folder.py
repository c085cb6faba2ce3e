"""A long run's finished pieces on disk, with a manifest of what they were made from."""

import contextlib
import importlib.metadata
import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from induce.io.text import TEXT
from induce.io.writing import replacing
from induce.messages import InputError, log

FORMAT, VERSION = "induce.run", 1
Tables = dict[str, pd.DataFrame]
IN_ANY_ORDER = "parts"
"""The key of a list that an earlier folder may hold alone, and shuffled, in place of its dict."""
CATEGORIES, CODE = "categories", "code"
"""The keys of two settings that a folder need not have."""
_MANIFEST = "manifest.json"
_PACKAGES = ("induce", "jax", "jaxlib", "numpy", "numpyro", "pandas")


class RunFolder:
    """Nothing is written until a piece is. `settings` is all that the results depend on."""

    def __init__(self, path: Path, settings: dict[str, Any], resume: bool) -> None:
        self.path, self._settings = path, json.loads(json.dumps(settings))
        self.piece_size: int | None = None
        if path.is_file() or not path.parent.is_dir():
            raise InputError(
                f"{path} cannot be a run folder. Choose a new name in an existing one."
            )
        # A kill can leave a hidden draft.
        if not any(path.glob("[!.]*")):
            if resume:
                log.warning(f"{path} has nothing to resume, so the run starts from the beginning.")
            return
        manifest = self._manifest()
        if not resume:
            raise InputError(
                f"{path} holds an earlier run. Add --resume to complete it, or delete the folder."
            )
        self._check(manifest)
        self.piece_size = manifest["piece_size"]

    def has(self, span: range) -> bool:
        return self._place(span).is_dir()

    def save(self, span: range, tables: Tables, piece_size: int) -> None:
        """A piece appears whole or not at all."""
        if self.piece_size is None:
            record = {"format": FORMAT, "version": VERSION, "settings": self._settings}
            record |= {"piece_size": piece_size, "versions": versions()}
            with contextlib.suppress(OSError):  # The write that follows names the cause.
                self.path.mkdir()
            with replacing(self.path / _MANIFEST) as draft:
                draft.write_text(json.dumps(record, indent=1) + "\n", "utf-8")
                if _manifest_of(self.path):
                    raise InputError(
                        f"Another run has begun in {self.path} meanwhile. Give each run its own "
                        "--out or --run-folder."
                    )
            self.piece_size = piece_size
        with replacing(self._place(span)) as draft:
            draft.mkdir()
            for name, table in tables.items():
                table.to_parquet(draft / f"{name}.parquet", index=False)

    def load(self, span: range, names: tuple[str, ...]) -> Tables:
        place = self._place(span)
        try:
            return {name: _read(place / f"{name}.parquet") for name in names}
        except (OSError, ValueError) as error:
            raise InputError(f"{place} is damaged. Delete it, and use --resume.") from error

    def sample(self, name: str) -> pd.DataFrame | None:
        """The first stored table of this name, if there is one that can be read."""
        with contextlib.suppress(OSError, ValueError):
            return _read(min(self.path.glob(f"piece-*/{name}.parquet")))
        return None

    def _place(self, span: range) -> Path:
        return self.path / f"piece-{span.start + 1:09}"

    def _manifest(self) -> dict[str, Any]:
        if manifest := _manifest_of(self.path):
            return manifest
        raise InputError(f"{self.path} is not empty, and is no run folder. Choose another.")

    def _check(self, manifest: dict[str, Any]) -> None:
        """Refuse to resume a folder of another format or other settings."""
        if manifest["version"] != VERSION:
            raise InputError(
                f"{self.path} has format version {manifest['version']}, and this release reads up "
                f"to {VERSION}. Upgrade induce."
            )
        then, now = dict(manifest["settings"]), dict(self._settings)
        code_then, code_now = then.pop(CODE, {}), now.pop(CODE, {})
        if CATEGORIES not in then:
            now.pop(CATEGORIES, None)
        changes = [
            _change(name, then.get(name), now.get(name))
            for name in then | now
            if not _agrees(then.get(name), now.get(name))
        ]
        if changes:
            raise InputError(
                f"{self.path} was made with other settings: {'; '.join(changes)}. Resume with "
                "the same, or delete the folder."
            )
        if any(code_then.get(python, digest) != digest for python, digest in code_now.items()):
            log.warning(
                f"Your model's code, or a value that it uses, has changed since {self.path} was "
                "begun. If the model now differs, delete the folder and start again."
            )
        if others := [n for n, version in versions().items() if manifest["versions"][n] != version]:
            log.warning(
                f"{self.path} was begun with other versions of {', '.join(others)}, so its pieces "
                "may differ from those of an unbroken run."
            )


def _change(name: str, then: Any, now: Any) -> str:
    """How a setting differs, in words. A digest would tell the user nothing."""
    if name in ("table", "design") and "sha256:" in str(then):
        return f"the {name} differs, in its data or in how they are read, as with --where"
    match then, now:
        case [str(named), str(digest)], [same, _] if named == same and "sha256:" in digest:
            return f"the file of {named} has been edited"
    return f"{name} was {str(then)[:80]} and is {str(now)[:80]}"


def _agrees(then: Any, now: Any) -> bool:
    """Whether a stored setting is the same as that of this run."""
    match then, now:
        case list(), dict() if IN_ANY_ORDER in now:
            return bool(sorted(then, key=str) == now[IN_ANY_ORDER])
        case dict(), dict():
            return then.keys() == now.keys() and all(_agrees(then[key], now[key]) for key in now)
        case list(), list():
            return len(then) == len(now) and all(map(_agrees, then, now))
    return bool(then == now)


def _manifest_of(path: Path) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((path / _MANIFEST).read_bytes())
        if manifest["format"] == FORMAT:
            return manifest
    return None


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    texts = [name for name, kind in table.dtypes.items() if isinstance(kind, pd.StringDtype)]
    return table.astype(dict.fromkeys(texts, TEXT))


def remove(path: Path, verb: str = "") -> None:
    """Delete a run's own files, and its folder if nothing else is in it.

    If a `verb` is named, the run of any other stays.
    """
    if verb and not (_manifest_of(path) or {}).get("settings", {}).get("verb", "").endswith(verb):
        return
    for folder in (*path.glob("piece-*"), *path.glob(".induce-*")):
        shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        (path / _MANIFEST).unlink()
        path.rmdir()


def versions() -> dict[str, str | None]:
    """The versions of the packages that results depend on. One that is not installed has None."""
    found = {name: [*importlib.metadata.distributions(name=name)] for name in _PACKAGES}
    return {name: each[0].version if each else None for name, each in found.items()}
