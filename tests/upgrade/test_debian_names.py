"""The profiles' names, against Debian's own packages, from the mirror that this machine uses."""

import shutil
from pathlib import PurePosixPath

import pytest

from trueup.sandbox.hosts.machine import write
from trueup.sandbox.local.process import run
from trueup.upgrade.fleet.profile import Situation, built_in, combine

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("debian")]

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
RELEASES = {"bookworm": "zed", "trixie": "2025.1"}
# Debian has none of these, so they come from their makers' own repositories.
NOT_IN_DEBIAN = {
    "neutron-plugin-contrail",
    "python3-networking-midonet",
    "python3-networking-odl",
    "python3-neutron-fwaas",
    "python3-neutron-lbaas",
    "python3-vmware-nsx",
}


class Archive:
    def __init__(self, folder, mirror, suite):
        self._folder = folder
        (folder / "lists/partial").mkdir(parents=True)
        write(folder / "sources.list", f"deb [signed-by={KEYRING}] {mirror} {suite} main\n")
        write(
            folder / "apt.conf",
            f'Dir::State::Lists "{folder}/lists"; Dir::Cache "{folder}"; Dir::Log "{folder}";\n'
            f'Dir::Etc::SourceList "{folder}/sources.list"; Dir::Etc::SourceParts "-";\n'
            'Dir::State::Status "/dev/null"; Debug::NoLocking "true"; Acquire::Retries "3";\n'
            'Acquire::Languages "none";\n'
            "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n",
        )
        self._apt("apt-get", "update", "--error-on=any")
        self.depends, self.versions, self.provided = {}, {}, set()
        for line in self._apt("apt-cache", "dumpavail").splitlines():
            field, _, value = line.partition(": ")
            if field == "Package":
                name = value
                needs = self.depends[name] = []
            elif field == "Version":
                self.versions[name] = value
            elif field == "Depends":
                needs += _names(value)
            elif field == "Provides":
                self.provided.update(_names(value))
        self._files = {}

    def _apt(self, program, *words):
        return run(program, "--config-file", self._folder / "apt.conf", *words, cwd=self._folder)

    def files(self, packages):
        """Of these packages, and of the others of their family that they depend on."""
        names = set(packages) & self.depends.keys()
        for name in list(names):
            family = name.partition("-")[0] + "-"
            names.update(one for one in self.depends[name] if one.startswith(family))
        names = {name for name in names & self.depends.keys() if not name.startswith("python3")}
        if new := names - self._files.keys():
            self._apt("apt-get", "download", *new)
        for name in new:
            (deb,) = self._folder.glob(f"{name}_*.deb")
            listing = run("dpkg-deb", "--contents", deb).splitlines()
            self._files[name] = {line.split()[5].removeprefix(".") for line in listing}
        return set().union(*(self._files[name] for name in names))


def _names(relations):
    return [relation.split()[0] for relation in relations.split(", ")]


@pytest.fixture(scope="module")
def mirror():
    if shutil.which("apt-get"):
        targets = run(
            "apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"
        )
        for suite, address in map(str.split, targets.splitlines()):
            if suite in RELEASES and address.rstrip("/").endswith("debian"):
                return address
    return pytest.skip("it needs Debian's mirror among apt's sources")


def every_role(profile, release):
    for role in profile.order:
        for backend in profile.backends or [None]:
            yield profile.contents(Situation(role, backend, profile.features, "debian", release))


@pytest.mark.parametrize("suite", RELEASES)
def test_debian_has_every_package_and_the_packages_bring_every_service(tmp_path, mirror, suite):
    archive = Archive(tmp_path, mirror, suite)
    wanted = set()
    for profile in built_in().values():
        roles = list(every_role(profile, RELEASES[suite]))
        wanted.update(combine(roles).packages)
        family = archive.files([*combine(roles).packages, *profile.companions])  # one download
        assert {f"/etc/init.d/{name}" for name in combine(roles).optional} <= family
        assert str(profile.releases.among(archive.versions)) == RELEASES[suite]
        for contents in roles:
            files = archive.files(contents.packages)
            units = {PurePosixPath(file).stem for file in files if file.endswith(".service")}
            # systemd makes a unit of an init script, which is all that Debian 13's workers have.
            scripts = {file.removeprefix("/etc/init.d/") for file in files}
            assert set(contents.services) <= units | scripts
            for service in profile.graceful_stop.keys() & contents.services:
                assert profile.graceful_stop[service][0] in files
        companions = set(profile.companions) - archive.depends.keys()
        assert all(name.startswith("openstack-") for name in companions)  # RPM systems' names
    assert wanted - archive.depends.keys() - archive.provided == NOT_IN_DEBIAN
