"""A procedure that is run outside a sweep, with the same care for what it is."""

from dataclasses import dataclass
from typing import Self

from mcflow import procedures
from mcflow.plugins.plugin import Capture, plugins_in
from mcflow.sweep.identity import Identity, identity_of, is_same, unlike_on_worker
from mcflow.sweep.witness import Setting, Trial, made_up_setting


@dataclass(frozen=True)
class LoneProcedure:
    entry: object
    setting: Setting
    identity: Identity

    @classmethod
    def of(cls, entry: object, setting: Setting) -> Self:
        entry = Capture().entry(entry, "procedure")
        setting = made_up_setting(*setting)
        if any(plugins_in(entry)):
            Trial.of(procedures.PROCEDURES.label(entry), procedures.build(entry)).check_alone(
                setting
            )
        return cls(entry, setting, _identify(entry, setting))

    def check_alike(self) -> None:
        if not is_same(self.identity, _identify(self.entry, self.setting)):
            raise unlike_on_worker(procedures.PROCEDURES.label(self.entry))


def _identify(entry: object, setting: Setting) -> Identity:
    identity = identity_of("procedure", entry)
    if any(plugins_in(entry)):
        identity["witness"] = Trial.of("", procedures.build(entry)).witness([setting])
    return identity
