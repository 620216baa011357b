"""Pins the RPC version in a host's configuration, so that new services can talk to old ones."""

from trueup.upgrade import configuration, ini
from trueup.upgrade.configuration import FileChange
from trueup.upgrade.finding import HostFinding
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.fleet.profile import Pin, combine
from trueup.upgrade.hosts import files


async def examine(application: Application, pin: Pin, finding: HostFinding) -> None:
    """Adds the pin for a new release. Once it is there, no template takes it out again."""
    path = configuration.path_of(application, pin.file)
    mixes = finding.changes_release and len(application.members) > 1
    if not (mixes or path in finding.rendered):
        return
    before = await files.read(finding.host.shell, path)
    text = finding.rendered.get(path, before)
    if text is None:
        finding.refuse(f"there is no {path} to set {pin.option} in. Correct `config_dir`.")
        return
    if value := ini.value_of(text, pin.option):
        if mixes and value != pin.value:
            finding.notes.append(
                f"{pin.option} is {value}. Set it to {pin.value} once all hosts are upgraded"
            )
        return
    if not (mixes or ini.value_of(before or "", pin.option) == pin.value):
        return
    for role, option in pin.clashes.items():
        if role in finding.member.roles and ini.value_of(text, option):
            finding.refuse(
                f"a new release needs {pin.option} in {path}, but with {option} there, "
                f"'{pin.value}' keeps a {role} from starting. Take that out, or set "
                f"{pin.option} to the name of the present release."
            )
            return
    after = ini.with_default(text, pin.option, pin.value)
    finding.files = [file for file in finding.files if file.path != path]
    if after != before:
        finding.files.append(FileChange(path, before, after))
    if path in finding.rendered:
        finding.rendered[path] = after
    else:
        finding.pin = pin
        backed_up = finding.contents.model_copy(update={"configuration": [pin.file]})
        finding.contents = combine([finding.contents, backed_up])
