"""Does the dialogue's tasks. This is where a PIN, a voice and an account meet."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from portero.accounts.account import Account, Enrolment, Secret
from portero.accounts.call_accounts import Attempt, CallAccounts, Culprit
from portero.accounts.erasure import erase
from portero.accounts.record import Details
from portero.auth import fusion
from portero.auth.cohort import CohortSample
from portero.auth.evidence import Utterance, once
from portero.auth.fusion import Voice, VoiceScores
from portero.auth.services import Services
from portero.auth.verdict import Verdict
from portero.dialogs import actions
from portero.dialogs.events import Event, Found, Signal
from portero.engines.speaker.neighbours import Neighbours
from portero.engines.speaker.verifier import Claim
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled
from portero.ivr.lines.line import CallInfo

log = logging.getLogger(__name__)


class Authenticator:
    def __init__(self, site: Services, ring: CallInfo) -> None:
        self._site, self._ring = site, ring
        source = f"{ring.caller}@{ring.address}"
        self.visit = CallAccounts(
            site.repository, ring.id, source, webhook=bool(site.settings.webhook)
        )
        self.utterances: list[Utterance] = []
        self.details: Details = {}
        """The scores and reasons behind the last verdict."""
        self.granted: Attempt | None = None
        self.as_found: dict[str, Account | None] = {}
        """The accounts as they were before this call touched them, for its recording."""
        self.neighbours: dict[str, Neighbours] = {}
        self._attempt: Attempt | None = None
        self._denied = False
        self._reset_code = ""

    @once
    def members(self) -> CohortSample:
        return self._site.cohort.members()

    def do(self, task: actions.Task) -> Event:
        if self._site.settings.recordings.folder and (number := getattr(task, "account", "")):
            self.as_found.setdefault(number, self._site.repository.account(number))
        match task:
            case actions.FindName(turn):
                found = self.utterances[turn].names(self.members.names)
                return Found(found) if found else Signal.REFUSED
            case actions.CheckCode(account, code):
                purpose = self.visit.check_code(account, code)
                self._reset_code = code if purpose == "reset" else ""
                return {"enrol": Signal.DONE, "reset": Signal.RESET, None: Signal.REFUSED}[purpose]
            case actions.Verify():
                return self._verify(task)
            case actions.CheckTake(turn, earlier):
                same = self._same_voice(self.utterances[turn], self._turns(earlier))
                return Signal.DONE if same else Signal.REFUSED
            case actions.Enrol():
                return self._enrol(task)
            case actions.ChangePin():
                return Signal.DONE if self._change_pin(task) else Signal.REFUSED
            case actions.Erase():
                assert self.granted
                erase(
                    self._site.repository, self._site.settings, self._ring.id, self.granted.account
                )
                self._site.cohort.stale()
                return Signal.DONE

    def _verify(self, task: actions.Verify) -> Signal:
        """Short of a grant, the caller is asked for all the digits there are, whatever is wrong.

        So nothing that they hear depends on the account, the PIN, or how close their voice was.
        The account's side of a denial is settled at once, so hanging up changes nothing.
        """
        if not self._denied:
            self._attempt = self._attempt or self.visit.begin(task.account)
            if self._look(task, self._attempt):
                self.granted, self._attempt = self._attempt, None
                return Signal.GRANTED
        if not task.last:
            return Signal.DOUBT
        self._attempt, self._denied = None, False
        return Signal.DENIED

    def _look(self, task: actions.Verify, attempt: Attempt) -> bool:
        """Grant, deny, or leave the attempt open for more digits. Returns whether it granted."""
        enrolment, voiceprint = attempt.enrolment, self._voiceprint(attempt)
        if not (enrolment and voiceprint):
            self.details = {"reason": attempt.obstacle or "verifier_missing"}
            return self._deny(attempt, "stranger", [])
        pin = None if task.pin is None else self.utterances[task.pin]
        answers = self._turns(task.answers)
        said = [pin, *answers] if pin else answers

        def weigh(against: Voiceprint) -> VoiceScores:
            samples = pin.sample if pin else None, [answer.sample for answer in answers]
            rate = self._site.settings.decision.false_accept_rate
            return fusion.weigh(self._claim(against, task.account), *samples, rate)

        weighed = weigh(voiceprint)
        if weighed.voice is Voice.IN_DOUBT and not task.last:
            self.details = dict(weighed.details())
            return False
        verdict = Verdict.of(enrolment, weighed, pin, said, has_code=bool(self._reset_code))
        faults = list(filter(None, [attempt.obstacle, *verdict.faults]))
        self.details = verdict.details() | {"reason": " ".join(faults)}
        fingerprints = [each.fingerprint for each in said if verdict.is_owner_speaking]
        if faults:
            return self._deny(attempt, verdict.culprit, fingerprints)

        # Drift is bounded: only what the enrolment alone is sure of may be learnt.
        learns = self._site.settings.decision.learning and weighed.teaches
        if learns and (not voiceprint.learnt or weigh(replace(voiceprint, learnt={})).teaches):
            voiceprint = voiceprint.learning(_pooled(said))
        if self.visit.grant(attempt, voiceprint.dump(), fingerprints, self.details):
            return True
        self.details["reason"] = "account_changed"
        return self._deny(attempt, "unclear", [])

    def _deny(self, attempt: Attempt, who: Culprit, fingerprints: list[bytes]) -> bool:
        self.visit.deny(attempt, who, fingerprints, self.details)
        self._denied = True
        return False

    def _voiceprint(self, attempt: Attempt) -> Voiceprint | None:
        """None also if it needs a verifier that this host lacks."""
        if attempt.enrolment is None:
            return None
        voiceprint = Voiceprint.load(attempt.enrolment.voiceprint)
        if self._site.verifier.can_check(voiceprint):
            return voiceprint
        log.error("account %s enrolled with CAM++, which is missing here", attempt.account)
        return None

    def _claim(self, voiceprint: Voiceprint, account: str) -> Claim:
        claim = self._site.verifier.claim(voiceprint, self.members.cohort, account)
        self.neighbours[account] = claim.neighbours
        return claim

    def _owner(self) -> Claim:
        assert self.granted
        voiceprint = self._voiceprint(self.granted)
        assert voiceprint
        return self._claim(voiceprint, self.granted.account)

    def _same_voice(self, take: Utterance, earlier: Sequence[Utterance]) -> bool:
        verifier = self._site.verifier
        if self.granted:
            claim = self._owner()
        elif earlier:
            claim = verifier.claim(verifier.enrol(_pooled(earlier)))
        else:
            return bool(take.sample.summaries)
        return claim.llr(take.sample) >= fusion.UNLIKE

    def _enrol(self, task: actions.Enrol) -> Event:
        takes, now = self._turns(task.takes), self._site.repository.clock()
        voiceprint = self._site.verifier.enrol(pooled(take.enrolment_sample for take in takes))
        enrolment = Enrolment(
            consented=now,
            language=task.language,
            pin=Secret.of(task.pin),
            name=self.utterances[task.name].name,
            voiceprint=voiceprint.dump(),
            first_fingerprints=tuple(take.fingerprint for take in takes),
            last_used=now,
        )
        if (number := self.visit.enrol(task.account, task.code, enrolment)) is None:
            return Signal.REFUSED
        self._site.cohort.stale()
        return Signal.DONE if task.account else Found(number)

    def _change_pin(self, task: actions.ChangePin) -> bool:
        assert self.granted
        takes = self._turns(task.takes)
        if self._owner().llr(_pooled(takes)) < fusion.FRESH:
            return False
        fingerprints = [take.fingerprint for take in takes]
        return self.visit.change_pin(self.granted, task.pin, self._reset_code, fingerprints)

    def _turns(self, turns: Sequence[int]) -> list[Utterance]:
        return [self.utterances[turn] for turn in turns]


def _pooled(utterances: Sequence[Utterance]) -> SpeakerStats:
    return pooled(each.sample for each in utterances)
