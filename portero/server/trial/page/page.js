// The page of `portero try`: its steps, its phone and its verdicts.

import { call } from "./call.js";

const PIN_LENGTH = 6;
const AUDIBLE = -55; // dB
const SILENT_FRAMES = 350; // 7 s: the first question, and time to answer it

// `goal` is the outcome that completes a step, and `then` what the phone says after it.
const STEPS = {
  enrol: { purpose: "enrol", who: "Enrolment", goal: "enrolled", next: "owner", then: "You are enrolled. Now call to get in." },
  owner: { purpose: "verify", who: "You", goal: "granted", next: "friend", then: "You got in. Now let a friend call." },
  friend: { purpose: "verify", who: "Your friend", goal: "denied", next: "menu", then: "The door stayed shut." },
  menu: { purpose: "menu", who: "From the menu" },
};
const ENDINGS = {
  granted: "Access was granted.",
  denied: "Access was denied. The verdict says why.",
  pin_changed: "Your PIN has been changed.",
  erased: "Your voiceprint has been erased.",
  fault: "Something went wrong. The terminal says what.",
};
const MICROPHONE = {
  NotAllowedError: "The microphone was refused. Allow it for this page, with the icon beside the address, and call again.",
  NotFoundError: "No microphone was found. Plug one in, and call again.",
  NotReadableError: "The microphone could not be opened. Close other programs that use it, and call again.",
  silent: "The microphone seems silent. Check that it is not muted, and that the browser has the right one: see the icon beside the address.",
};

const $ = (id) => document.getElementById(id);
const choice = (name) => document.querySelector(`[name=step][value=${name}]`);
const step = () => document.querySelector("[name=step]:checked").value;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

let pin = suggestedPin(); // the one that is enrolled, or is about to be
let line = null;
let calling = false;
let outcome = null;
let silentFrames = 0;

function suggestedPin() {
  const digits = [..."0123456789"];
  const random = crypto.getRandomValues(new Uint32Array(PIN_LENGTH));
  return Array.from(random, (number) => digits.splice(number % digits.length, 1)).join("");
}

function show(caption, digits = "") {
  $("caption").textContent = caption;
  $("digits").textContent = [...digits].join(" ");
  $("pin").textContent = pin && `PIN ${pin}`;
}

function showStep(caption) {
  if (step() === "enrol") show(caption ?? "Your PIN will be", pin.padEnd(PIN_LENGTH, "·"));
  else show(caption ?? "Press Call when you are ready.");
}

function showLevel(decibels) {
  const percent = Math.round(Math.max(0, Math.min(100, (decibels + 65) * 2)));
  $("meter").setAttribute("aria-valuenow", percent);
  $("meter").firstElementChild.style.width = `${percent}%`;
}

function setCalling(on) {
  calling = $("steps").disabled = on;
  $("phone").classList.toggle("on", on);
  $("call").textContent = on ? "Hang up" : "Call";
  $("status").textContent = on ? "Calling…" : "Ready";
  showLevel(-100);
}

function setEnrolled(enrolled) {
  for (const name of ["owner", "friend", "menu"]) choice(name).disabled = !enrolled;
  for (const label of $("steps").querySelectorAll("label")) label.classList.remove("done");
  if (!enrolled) choice("enrol").checked = true;
}

function addVerdict({ verdict, reason, scores }) {
  const item = $("verdict").content.firstElementChild.cloneNode(true);
  item.className = verdict;
  item.querySelector("h3").textContent = verdict === "granted" ? "Granted" : "Denied";
  item.querySelector(".who").textContent = STEPS[step()].who;
  item.querySelector("p").textContent = sentence(reason || "the right PIN, in the enrolled voice");
  item.querySelector("small").textContent = scores;
  $("verdicts").prepend(item);
}

const HANDLERS = {
  prompt({ text, digits }) {
    $("status").textContent = "On a call";
    show(digits ? text.slice(0, -2 * digits.length) : text, digits ?? "");
  },
  level({ decibels }) {
    showLevel(decibels);
    if (decibels > AUDIBLE && silentFrames >= 0) {
      silentFrames = -Infinity;
      $("notice").textContent = "";
    } else if (++silentFrames === SILENT_FRAMES && step() !== "menu") {
      $("notice").textContent = MICROPHONE.silent;
    }
  },
  verdict: addVerdict,
  ended: (message) => (outcome = message.outcome),
  closed({ code, reason }) {
    const { goal, next, then } = STEPS[step()];
    const wasAnswered = $("status").textContent === "On a call";
    line = null;
    setCalling(false);
    if (reason) $("notice").textContent = sentence(reason);
    else if (code === 1006) $("notice").textContent = "Portero did not answer. Is “portero try” still running?";
    if (outcome === "pin_changed" || outcome === "erased") pin = "";
    if (outcome === "erased" || (goal === "enrolled" && wasAnswered)) setEnrolled(outcome === "enrolled");
    if (outcome !== goal) return showStep(wasAnswered ? ENDINGS[outcome] ?? "The call ended early. Call to start again." : undefined);
    choice(step()).parentElement.classList.add("done");
    choice(next).checked = true;
    showStep(then);
  },
};

async function dial() {
  const { purpose } = STEPS[step()];
  const lacksPin = purpose === "enrol" && pin.length < PIN_LENGTH;
  $("notice").textContent = lacksPin ? "Key in a PIN of six digits first." : "";
  if (lacksPin) return;
  [outcome, silentFrames] = [null, 0];
  setCalling(true);
  show("Allow the microphone if the browser asks.");
  try {
    const start = purpose === "enrol" ? { purpose, pin } : { purpose };
    line = await call(`ws://${location.host}`, start, (message) => HANDLERS[message.type]?.(message));
  } catch (error) {
    $("notice").textContent = MICROPHONE[error.name] ?? `The microphone could not be used: ${error.message}`;
    setCalling(false);
    showStep();
  }
}

function press(key) {
  if (calling) return line?.press(key);
  if (step() !== "enrol") return;
  if (/^\d$/.test(key)) pin = pin.length < PIN_LENGTH ? pin + key : key;
  else pin = pin.slice(0, -1);
  setEnrolled(false);
  showStep();
}

$("call").onclick = () => (calling ? line?.hangUp() : dial());
$("keypad").onclick = ({ target }) => target.matches("button") && press(target.textContent);
$("steps").onchange = () => showStep();
document.onkeydown = ({ key, ctrlKey, metaKey, altKey, repeat }) => {
  if (ctrlKey || metaKey || altKey || repeat) return;
  if (key === "Escape") line?.hangUp();
  else if (/^[\d*#]$/.test(key) || (key === "Backspace" && !calling)) press(key);
};
setEnrolled(false); // a browser may restore the choice from before a reload
showStep();
