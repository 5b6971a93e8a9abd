"""The life of an attempt: it is opened, judged after each answer, and settled however it ends."""

from portero.accounts.account import Enrolment
from portero.accounts.call_accounts import AttemptRecord, CallAccounts, Penalty, is_same_enrolment
from portero.accounts.record import Details
from portero.accounts.repository import Transaction
from portero.auth.evidence import Evidence
from portero.auth.fusion import PIN_NOT_ASKED, Reason, Verdict, decide
from portero.auth.progress import Attempt, Progress
from portero.auth.services import Services
from portero.auth.voice_check import VoiceCheck
from portero.codecs.audio import Seconds
from portero.dialogs.actions import Verify
from portero.dialogs.events import Signal
from portero.engines.speaker.voiceprint import pooled

ATTEMPT_LIFE: Seconds = 90
"""From the first random digits. It allows three tries at each of two strings."""
_MAY_BE_OWNER = (Penalty.FAILURE, Penalty.DOUBT)


class Attempts:
    def __init__(
        self,
        services: Services,
        accounts: CallAccounts,
        voice: VoiceCheck,
        progress: Progress,
    ) -> None:
        self._repository, self._watchlist = services.repository, services.watchlist
        self._accounts, self._voice, self._progress = accounts, voice, progress

    def open(self, number: str, evidence: Evidence | None, keyed_pin: str = "") -> None:
        """`evidence` is of the PIN, unless that was keyed or a reset code stands in for it."""
        earlier = self._progress.attempt
        if earlier and not earlier.pin_withdrawn:
            return
        attempt = self._progress.attempt = self._repository.write(
            self._accounts.call_id,
            lambda transaction: self._opened(transaction, number, evidence, keyed_pin),
        )
        if attempt.remembered in self._progress.fingerprints:
            self._progress.fingerprints.remove(attempt.remembered)

    def _opened(
        self, transaction: Transaction, number: str, evidence: Evidence | None, keyed_pin: str
    ) -> Attempt:
        """The PIN is checked and remembered in one write, so it is fresh in only one call."""
        earlier, has_code = self._progress.attempt, "reset" in self._progress.codes
        pin = None if has_code else evidence
        account, now = transaction.account(number), transaction.now
        enrolment = account.live_enrolment(now) if account else None
        if pin:
            score = _utterance_score(pin, enrolment)
        else:
            holds = has_code or (enrolment and enrolment.pin.matches(keyed_pin))
            score = PIN_NOT_ASKED if holds else None
        attempt = Attempt(
            record=AttemptRecord(account=number, pin=enrolment and enrolment.pin),
            opened=earlier.opened if earlier else now,
            utterance_score=score,
            pin=self._voice.stats_of(pin, enrolment) if pin else None,
            reuse=(_reuse(pin, enrolment),) if pin else (),
        )
        penalty = self._verdict(attempt, enrolment).penalty
        if earlier:
            penalty_so_far = self._verdict(earlier, enrolment).penalty
            attempt = attempt.but(least_penalty=max(earlier.least_penalty, penalty_so_far))
        if earlier and earlier.record.counted:
            record = earlier.record
        else:  # a stranger's attempt is not counted even for a moment, or it could hold a lock on
            record = self._accounts.begin(attempt.record, counts=penalty is not Penalty.NONE)
        if pin and record.counted and penalty in _MAY_BE_OWNER:
            attempt = attempt.but(remembered=pin.freshness.fingerprint())
            self._accounts.remember(record, attempt.remembered)
        return attempt.but(record=record)

    def verify(self, task: Verify, evidence: Evidence) -> Signal:
        """Short of a grant, the caller is asked for all the digits there are, whatever is wrong.

        So nothing that they hear depends on the account, the PIN, or how close their voice was.
        """
        progress = self._progress
        is_answer = progress.attempt is not None and not progress.attempt.pin_withdrawn
        self.open(task.account, evidence)
        attempt = progress.attempt
        assert attempt
        enrolment = self.enrolment_of(attempt.record)
        if is_answer:
            reuse = (*attempt.reuse, _reuse(evidence, enrolment, attempt.remembered))
            stats = self._voice.stats_of(evidence, enrolment)
            attempt = attempt.but(answers=(*attempt.answers, stats), reuse=reuse)
        late = self._repository.clock() > attempt.opened + ATTEMPT_LIFE
        listed = self._watchlist and self._watchlist.listed(attempt.speech)
        obstacles = [Reason.EXPIRED] * late + [Reason.WATCHLISTED] * bool(listed)
        verdict = self._verdict(attempt, enrolment, *obstacles)
        progress.attempt, progress.details = attempt, self._details(attempt, enrolment, verdict)
        if enrolment and verdict.granted and task.enough:
            if (refusal := self._grant(attempt, enrolment)) is None:
                return Signal.GRANTED
            progress.attempt = attempt = attempt.but(record=attempt.record.but(obstacle=refusal))
            progress.details["reason"] = refusal
        if not task.last:
            return Signal.DOUBT
        self._deny(attempt, verdict)
        return Signal.WATCHLISTED if listed else Signal.DENIED

    def withdraw_pin(self) -> None:
        """The next PIN takes its place. The attempt stays counted, as its digits were drawn."""
        if attempt := self._progress.attempt:
            self._progress.attempt = attempt.but(pin_withdrawn=True)

    def abandon(self) -> None:
        """Settle the attempt that is open, if any: the caller has hung up, or given up."""
        if attempt := self._progress.attempt:
            enrolment = self.enrolment_of(attempt.record)
            verdict = self._verdict(attempt, enrolment, Reason.ABANDONED)
            self._progress.details = self._details(attempt, enrolment, verdict)
            self._deny(attempt, verdict)

    def enrolment_of(self, record: AttemptRecord) -> Enrolment | None:
        """As it is now, unless it has been erased or replaced."""
        account = self._repository.account(record.account) if record.pin else None
        return account.enrolment if account and is_same_enrolment(account, record) else None

    def _verdict(self, attempt: Attempt, enrolment: Enrolment | None, *more: Reason) -> Verdict:
        record, scores = attempt.record, None
        obstacles = [Reason(record.obstacle)] if record.obstacle else []
        if enrolment is None:
            obstacles = obstacles or [Reason.ACCOUNT_CHANGED]
        elif attempt.speech:
            scores = self._voice.score(record.account, enrolment, attempt.pin, attempt.answers)
        return decide(
            attempt.utterance_score,
            scores,
            fresh=attempt.fresh,
            obstacles=[*obstacles, *more],
            lenient="occasion" in self._progress.codes,
        )

    def _details(self, attempt: Attempt, enrolment: Enrolment | None, verdict: Verdict) -> Details:
        """With what helps a help desk to explain the verdict."""
        if not (enrolment and attempt.speech):
            return verdict.details()
        speech, caller = pooled(attempt.speech), self._accounts.caller_alias()
        return verdict.details() | {
            "speech_seconds": round(speech.seconds, 1),
            "snr": round(speech.snr, 1),
            "enrolment_snr": enrolment.snr,
            "other_phone": caller != enrolment.caller if caller and enrolment.caller else None,
        }

    def _grant(self, attempt: Attempt, enrolment: Enrolment) -> str | None:
        progress, code = self._progress, self._progress.codes.get("occasion")

        def revise(voiceprint: bytes) -> bytes:
            if code:
                return self._voice.with_occasion(voiceprint, attempt.speech)
            return self._voice.after_grant(
                attempt.record.account,
                enrolment.but(voiceprint=voiceprint),
                attempt.pin,
                attempt.answers,
            )

        refusal = self._accounts.grant(
            attempt.record, revise, progress.fingerprints, progress.details, code
        )
        if refusal is None:
            progress.granted, progress.attempt, progress.fingerprints = attempt.record, None, []
        return refusal

    def _deny(self, attempt: Attempt, verdict: Verdict) -> None:
        """Only what may be the owner's speech is remembered, or others could push that out."""
        progress = self._progress
        is_owner = verdict.penalty is Penalty.FAILURE or (
            verdict.penalty is Penalty.DOUBT and attempt.record.counted
        )
        fingerprints = progress.fingerprints if is_owner else []
        # Reused audio is in the owner's voice, and so may a doubtful attempt be.
        is_impostor = (
            attempt.fresh
            and verdict.penalty is Penalty.ALERT
            and verdict.scores
            and verdict.scores.is_clearly_another
        )
        if self._watchlist and (is_impostor or Reason.WATCHLISTED in verdict.reasons):
            progress.details["voice"] = self._watchlist.note_attack(
                attempt.speech, attempt.record.account, self._accounts.call_id
            )
        penalty = max(verdict.penalty, attempt.least_penalty)
        self._accounts.deny(attempt.record, penalty, fingerprints, progress.details)
        progress.attempt, progress.fingerprints = None, []


def _utterance_score(pin: Evidence, enrolment: Enrolment | None) -> float | None:
    readings = pin.recognition.readings
    return next(
        (each.score for each in readings if enrolment and enrolment.pin.matches(each.digits)), None
    )


def _reuse(evidence: Evidence, enrolment: Enrolment | None, own_pin: bytes = b"") -> float:
    heard = (*enrolment.first_fingerprints, *enrolment.fingerprints) if enrolment else ()
    return evidence.freshness.reuse([each for each in heard if each != own_pin])
