"""Deciding whether a run goes on, by the mode and the three policies. Toolgraph only advises."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from msgspec.structs import replace

from syncmill.config.integration import Policy, ToolgraphSettings
from syncmill.engine.run import ActiveRun
from syncmill.model import Objection, Preflight, Ruling
from syncmill.runs.plan import ControlPlan, Refused, RunPlan
from syncmill.runs.preflight.rulings import PLAN, ruling_on_agent, ruling_on_plan
from syncmill.runs.preflight.toolgraph import Unavailable, ask, launch
from syncmill.runs.reports.envelope import digest_of
from syncmill.runs.reports.timeline import invocations
from syncmill.system.text import name_some, one_line

_WORKER = "preflight"
_OUTCOMES: dict[Policy, Literal["allowed", "warned", "blocked"]] = {
    "allow": "allowed",
    "warn": "warned",
    "block": "blocked",
}
_BY_SEVERITY = list(_OUTCOMES)
_UNVOUCHED = "DEFINED_BY_REPOSITORY"
_HINTS = {
    _UNVOUCHED: "Toolgraph knows an agent only by its name, so copy its table from syncmill.toml to your own settings.",
    "denied": "Leave that agent out, or have the policy or `candidate_tools` changed.",
    "unknown": "Register it in Toolgraph, or give its name there in `integration.toolgraph.agent_map`.",
    "drift": "Crawl a drifted tool's server again; plan a workflow again if the settings have changed.",
    "unavailable": "Check `[integration.toolgraph]` in your settings, and what `toolgraph doctor` says.",
}


class Enforcement:
    """The preflight of one invocation of a run."""

    def __init__(self, run_plan: RunPlan, run: ActiveRun) -> None:
        self._run_plan = run_plan
        self._run = run
        self._settings: ToolgraphSettings = run.settings.integration.toolgraph
        # A checkpoint calls no agent: its work is done, and stopping it would prevent nothing.
        self._mode = self._settings.mode if run_plan.most_calls else "advisory"
        self._invocation = len(invocations(run.run_store, run.run_store.find(run.id)))
        self._rulings: list[Ruling] = []
        self._trouble = ""

    async def check(self) -> None:
        """Ask about the plan and each agent, record the rulings, and then warn or stop the run."""
        run = self._run
        plan = self._run_plan.control_plan
        started = time.time()
        agents = dict.fromkeys(agent.name for agent in (*run.agents, run.judge) if agent)
        if plan:
            await self._ask_about_plan(plan)
        if self._settings.enabled:
            for principal in dict.fromkeys(map(self._settings.principal, agents)):
                await self._ask_about_agent(principal)
        for name in agents:
            if name in self._run_plan.project.loaded.unvouched:
                self._rulings.append(Ruling(name, "unvouched", (Objection("denied", _UNVOUCHED, name),)))
        rulings = sorted(self._rulings, key=self._severity, reverse=True)
        outcome = _OUTCOMES[self._strictest_policy(rulings[0].objections)]
        seconds = time.time() - started
        plan_digest = digest_of(plan.frozen) if plan else None
        done = Preflight(started, seconds, self._mode, self._settings.profile, outcome, tuple(rulings), plan_digest)
        run.record(preflights=(*run.run_store.find(run.id).preflights, done))
        run.progress.finish(_WORKER, outcome)
        self._act([objection for ruling in rulings for objection in ruling.objections])

    def _policy(self, objection: Objection) -> Policy:
        """Say what to do about an objection. In advisory mode nothing blocks."""
        policy: Policy = "block" if objection.kind == "denied" else getattr(self._settings, f"{objection.kind}_policy")
        return "warn" if policy == "block" and self._mode == "advisory" else policy

    def _strictest_policy(self, objections: Sequence[Objection]) -> Policy:
        return max(map(self._policy, objections), key=_BY_SEVERITY.index, default="allow")

    def _severity(self, ruling: Ruling) -> int:
        return _BY_SEVERITY.index(self._strictest_policy(ruling.objections))

    def _act(self, objections: Sequence[Objection]) -> None:
        warnings = [objection for objection in objections if self._policy(objection) == "warn"]
        blocks = [objection for objection in objections if self._policy(objection) == "block"]
        if warnings:
            self._run.notify(f"the preflight warns: {self._in_words(warnings)}")
        if blocks:
            cause = f"the preflight stops run {self._run.id}, so no agent was called: {self._in_words(blocks)}"
            raise Refused(cause, _HINTS.get(blocks[0].reason) or _HINTS[blocks[0].kind])

    def _in_words(self, objections: Sequence[Objection]) -> str:
        said = []
        for objection in objections:
            if objection.kind == "unavailable":
                said.append(f"Toolgraph gave no answer ({self._trouble})")
            else:
                said.append(objection.in_words)
        return name_some(dict.fromkeys(said), 8)

    async def _ask_about_agent(self, principal: str) -> None:
        settings = self._settings
        tools = list(dict.fromkeys(settings.candidate_tools))
        read = partial(ruling_on_agent, run_id=self._run.id, profile=settings.profile, principal=principal, tools=tools)
        arguments = [principal, *tools, "--run-id", self._run.id]
        self._rulings.append(await self._ask(principal, settings.command, arguments, read))

    async def _ask_about_plan(self, plan: ControlPlan) -> None:
        path = self._run.logs / "control-plan.json"
        path.write_bytes(plan.frozen)
        read = partial(ruling_on_plan, profile=self._settings.profile, plan=plan.frozen)
        ruling = await self._ask(PLAN, self._settings.control_plan_command, [str(path)], read)
        if not plan.is_current:
            drift = Objection("drift", "SETTINGS_CHANGED_SINCE_PLANNING")
            ruling = replace(ruling, objections=(*ruling.objections, drift))
        self._rulings.append(ruling)

    async def _ask(
        self, subject: str, command: str | tuple[str, ...], arguments: Sequence[str], read: Callable[[bytes], Ruling]
    ) -> Ruling:
        """Call Toolgraph, and turn its artifact into a ruling with `read`. No answer is a ruling too."""
        self._run.progress.show(_WORKER, f"asking Toolgraph about {subject}")
        artifact = self._run.logs / f"preflight-{self._invocation}-{len(self._rulings) + 1}.json"
        try:
            if not self._settings.candidate_tools:
                raise Unavailable("`candidate_tools` names no tool to ask about")
            content = await ask(launch(self._settings, command), arguments, artifact, self._settings.timeout_seconds)
            return replace(read(content), artifact=artifact.name)
        except Unavailable as trouble:
            self._trouble = self._trouble or one_line(str(trouble), 400)
            return Ruling(subject, "unavailable", (Objection("unavailable", "NO_ANSWER"),))
