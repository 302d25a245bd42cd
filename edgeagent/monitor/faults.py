"""From the checks that stand to the faults that they tell of."""

from dataclasses import dataclass

from edgeagent.monitor.alarms import AlarmState, Debouncer
from edgeagent.monitor.findings import ALARM, WARNING, WATCH, Finding
from edgeagent.states import UNKNOWN, Fault, Urgency

URGENCIES: dict[float, Urgency] = {0: "none", WATCH: "watch", WARNING: "plan", ALARM: "act_now"}


@dataclass(frozen=True)
class FaultGroup:
    """The checks that tell of one fault. The first names it."""

    checks: list[Debouncer]
    by_model: bool

    @property
    def severity(self) -> float:
        return max(each.severity for each in self.checks)

    @property
    def main_finding(self) -> Finding:
        return self.checks[0].main_finding

    @property
    def name(self) -> str:
        return self.main_finding.fault if self.main_finding.is_named and self.main_finding.fault else UNKNOWN

    @property
    def in_doubt(self) -> bool:
        """Something shows that a sound bearing would not."""
        return any(each.cause.fault == UNKNOWN for each in self.checks)

    @property
    def evidence(self) -> str:
        """What names the fault and, if that is not all, the worst of the rest."""
        leader, main_finding = self.checks[0], self.main_finding
        others = [each for each in self.checks if not each.cause.is_named and each.cause != main_finding]
        worst = max(others, key=lambda each: (each.severity, each.score), default=None)
        if worst and (worst.severity > leader.severity or leader.explanation or worst.cause.fault):
            return f"{main_finding.evidence}; {worst.cause.evidence}"
        return main_finding.evidence

    def fault(self) -> Fault:
        main_finding, growth = self.main_finding, self.checks[0].growth.db_per_day
        return Fault(
            fault=self.name,
            component=main_finding.component or "machine",
            urgency=URGENCIES[self.severity],
            evidence=self.evidence,
            frequency_hz=main_finding.hz and round(main_finding.hz, 2),
            order=main_finding.order and round(main_finding.order, 3),
            band_hz=main_finding.band_hz,
            region=main_finding.region,
            channel=main_finding.channel,
            level_db=None if (size_db := self.checks[0].newest_size_db) is None else round(size_db, 1),
            growth_db_per_day=growth and round(growth, 1),
        )


def grouped(alarms: AlarmState) -> list[FaultGroup]:
    """Warnings and alarms or, if there are none, what is being watched.

    A change with no name counts for a named fault in its part of the spectrum.
    """
    least = WARNING if alarms.severity >= WARNING else WATCH
    standing = [(name.startswith("classifier"), check) for name, check in alarms.checks.items()]
    groups: list[FaultGroup] = []
    for by_model, check in sorted(standing, key=lambda pair: _precedence(*pair), reverse=True):
        if check.severity < least:
            continue
        if group := next(
            (each for each in groups if _is_part_of(check.main_finding, each.main_finding)), None
        ):
            group.checks.append(check)
        else:
            groups.append(FaultGroup([check], by_model))
    return sorted(groups, key=_rank, reverse=True)


def _is_part_of(finding: Finding, leader: Finding) -> bool:
    if finding.is_named:
        return (finding.component or finding.fault) == (leader.component or leader.fault)
    return finding.region == leader.region


def _precedence(by_model: bool, check: Debouncer) -> tuple[bool, bool, bool, bool, bool, float]:
    """Of two checks that name one fault, the one that has a baseline tells it more fully."""
    named, present = check.cause.is_named, check.level >= WARNING
    return named, bool(check.explanation), present, by_model, named and not check.cause.averaged, check.score


def _rank(group: FaultGroup) -> tuple[bool, bool, bool, float, float]:
    """Worst first, but a name before none, and a user's own label before ours: their programs expect it."""
    present = any(each.level >= WARNING for each in group.checks)
    score = max(each.score for each in group.checks)
    return group.name != UNKNOWN, present, group.by_model and present, group.severity, score
