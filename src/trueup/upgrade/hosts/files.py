"""Files on a host. Each write is atomic, and text travels on stdin, where `ps` cannot see it."""

from collections.abc import Collection

from trueup.upgrade.hosts.shell import Shell, sh

_ABSENT = 9


async def read(shell: Shell, path: str) -> str | None:
    result = await shell.run(sh(f"[ -e {{}} ] || exit {_ABSENT}; cat {{}}", path, path))
    return None if result.status == _ABSENT else result.checked(f"reading {path}")


async def existing(shell: Shell, paths: Collection[str]) -> list[str]:
    script = sh('for path in {}; do [ ! -e "$path" ] || printf "%s\\n" "$path"; done', paths)
    return (await shell.read("looking for files", script)).splitlines()


async def write(shell: Shell, path: str, text: str) -> None:
    """Keeps a link, and the owner, mode and labels. A new file is for its folder's group only."""
    script = sh(
        """\
file=$(readlink -m {}); draft=$file.trueup-$$; trap 'rm -f "$draft"' EXIT
mkdir -p "${file%/*}"; umask 077
if [ -e "$file" ]; then cp -a "$file" "$draft"
else touch "$draft"; chown --reference="${file%/*}" "$draft"; chmod 640 "$draft"; fi
cat >"$draft"
[ "$(wc -c <"$draft")" -eq {} ] || { echo "only a part of it arrived" >&2; exit 1; }
sync "$draft"; mv -T "$draft" "$file"
""",
        path,
        len(text.encode(errors="surrogateescape")),
    )
    await shell.read(f"writing {path}", script, text)


async def back_up(shell: Shell, paths: Collection[str], folder: str) -> None:
    """Copy each file below `folder`, or note that there is none. The first copy stands."""
    script = sh(
        """\
for path in {}; do
    copy={}$path; mkdir -p "${copy%/*}"
    if [ -e "$copy" ] || [ -e "$copy.absent" ]; then continue; fi
    if [ -e "$path" ]; then cp -aL "$path" "$copy.part"; mv -T "$copy.part" "$copy"
    else touch "$copy.absent"; fi
done""",
        paths,
        folder,
    )
    await shell.read("backing up the configuration", script)


async def restore(shell: Shell, paths: Collection[str], folder: str) -> None:
    script = sh(
        """\
for path in {}; do
    copy={}$path; file=$(readlink -m "$path")
    if [ -e "$copy.absent" ]; then rm -f "$file"
    elif [ -e "$copy" ]; then cp -a "$copy" "$file.trueup"; mv -T "$file.trueup" "$file"; fi
done""",
        paths,
        folder,
    )
    await shell.change("restoring the configuration", script)
