"""Copies libcore with every library that it needs, so that it runs on any recent Linux and beside any other library.

Private file names are not enough: the loader binds a symbol to the first definition in the process, which may be
in someone else's OpenCV or libstdc++. So every symbol that the private libraries define is renamed too.

Needs patchelf, and binutils as $NM, $READELF and $STRIP. Prints the paths of the libraries that it took.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

SYMBOL_PREFIX = "mxcore_"

# Every system has these, and a process must have only one of each: exceptions unwind through libgcc_s.
SYSTEM_LIBRARY = re.compile(r"(ld-linux-x86-64|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so\.\d+")

# The newest symbol versions that manylinux_2_35 promises.
NEWEST_VERSIONS = {"GLIBC": (2, 35), "GCC": (12, 0, 0)}


def bundle(library: Path, search_folder: Path, output: Path, companions: Sequence[Path] = ()) -> list[Path]:
    """Writes `library`, under its soname, and its dependencies from `search_folder` to `output`. Returns those.

    `companions` are programs or plug-ins that link the same libraries. They keep their names.
    """
    dependencies = _dependencies([library, *companions], search_folder)
    private_names = {name: _private_name(name, path) for name, path in dependencies.items()}
    main_name = _tool("patchelf", "--print-soname", library).strip()
    originals = {main_name: library, **{private_names[name]: path for name, path in dependencies.items()}}
    originals.update({path.name: path for path in companions})

    output.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", suffix=".symbols") as renames:
        symbols = _defined_symbols(dependencies.values())
        renames.writelines(f"{symbol} {SYMBOL_PREFIX}{symbol}\n" for symbol in sorted(symbols))
        renames.flush()
        for name, original in originals.items():
            copy = copy_stripped(original, output / name)
            replacements = [word for pair in private_names.items() for word in ("--replace-needed", *pair)]
            soname = [] if original in companions else ["--set-soname", name]
            _tool("patchelf", *soname, *replacements, copy)
            set_search_path(copy, "$ORIGIN")
            _tool("patchelf", "--rename-dynamic-symbols", renames.name, copy)
            _check_versions(copy)
    # ctypes binds every symbol at once, so one that the renaming broke shows here and not in a user's program.
    _tool(sys.executable, "-I", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", output.resolve() / main_name)
    return list(dependencies.values())


def attach(wrapper: Path, output: Path, bundle_folder: str) -> None:
    """Copies a binding's library or a plug-in, so that it finds the bundle in `bundle_folder`, relative to itself."""
    others = [name for name in _needed(wrapper) if not name.startswith("libcore.so")]
    if others:
        sys.exit(f"{wrapper} may need only libcore and the C library, but needs {', '.join(others)}")
    set_search_path(copy_stripped(wrapper, output), f"$ORIGIN/{bundle_folder}")
    _check_versions(output)


def copy_stripped(original: Path, copy: Path) -> Path:
    """Stripping must come first: strip damages a file that patchelf has changed."""
    shutil.copyfile(original, copy)
    copy.chmod(0o755)
    _tool(os.environ.get("STRIP", "strip"), "--strip-unneeded", copy)
    return copy


def set_search_path(library: Path, path: str) -> None:
    _tool("patchelf", "--force-rpath", "--set-rpath", path, library)


def _tool(*command: str | Path) -> str:
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def _needed(library: Path) -> list[str]:
    return [name for name in _tool("patchelf", "--print-needed", library).split() if not SYSTEM_LIBRARY.fullmatch(name)]


def _dependencies(users: Sequence[Path], search_folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    waiting = list(users)
    while waiting:
        user = waiting.pop()
        for name in _needed(user):
            if name not in found:
                if not (search_folder / name).exists():
                    sys.exit(f"{user} needs {name}, which is not in {search_folder}")
                found[name] = (search_folder / name).resolve()
                waiting.append(found[name])
    return found


def _private_name(name: str, path: Path) -> str:
    """libdnnl.so.3 becomes libdnnl-mxcore-1a2b3c4d.so.3. The hash keeps two releases' files apart."""
    return name.replace(".so", f"-mxcore-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.so", 1)


def _defined_symbols(libraries: Iterable[Path]) -> set[str]:
    symbols = set()
    for library in libraries:
        for line in _tool(os.environ.get("NM", "nm"), "--dynamic", "--defined-only", library).splitlines():
            _, kind, name = line.split()
            if kind != "A":  # those are the names of versions
                symbols.add(name.partition("@")[0])
    return symbols


def _check_versions(library: Path) -> None:
    needs = _tool(os.environ.get("READELF", "readelf"), "--version-info", "--wide", library).partition("Version needs")
    for family, version in re.findall(r"Name: (GLIBC|GCC)_([\d.]+)", needs[2]):
        if tuple(map(int, version.split("."))) > NEWEST_VERSIONS[family]:
            sys.exit(f"{library.name} needs {family}_{version}, which is newer than manylinux_2_35 allows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    library = commands.add_parser("library", help="bundle libcore")
    library.add_argument("library", type=Path)
    library.add_argument("search_folder", type=Path)
    library.add_argument("output", type=Path)
    library.add_argument("companions", type=Path, nargs="*")
    wrapper = commands.add_parser("wrapper", help="point a binding's native library, or a plug-in, at the bundle")
    wrapper.add_argument("wrapper", type=Path)
    wrapper.add_argument("output", type=Path)
    wrapper.add_argument("bundle_folder")
    options = parser.parse_args()
    if options.command == "library":
        print(*bundle(options.library, options.search_folder, options.output, options.companions), sep="\n")
    else:
        attach(options.wrapper, options.output, options.bundle_folder)


if __name__ == "__main__":
    main()
