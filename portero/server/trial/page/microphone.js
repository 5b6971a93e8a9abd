// An audio worklet. It turns the microphone's audio into frames of 20 ms at 8 kHz.

const RATE = 8000;
const FRAME = 160;
const CUT_OFF = 3700; // Hz
const STEP = sampleRate / RATE;
const REACH = Math.ceil(16 * STEP); // of the low-pass filter, in input samples to each side
const PHASES = 32; // places between two input samples for which the filter is worked out

// A sinc under a Hann window.
const FILTERS = Array.from({ length: PHASES }, (_, phase) =>
  Float32Array.from({ length: 2 * REACH }, (_, tap) => {
    const distance = tap - REACH + 1 - phase / PHASES;
    const width = (2 * CUT_OFF) / sampleRate;
    const angle = Math.PI * width * distance;
    const sinc = angle ? Math.sin(angle) / angle : 1;
    return width * sinc * (0.5 + 0.5 * Math.cos((Math.PI * distance) / REACH));
  }),
);

registerProcessor("microphone", class extends AudioWorkletProcessor {
  input = [];
  position = 0;
  frame = [];

  process([[samples = new Float32Array(128)]]) {
    this.input.push(...samples);
    for (; this.position + 2 * REACH <= this.input.length; this.position += STEP) {
      const start = Math.floor(this.position);
      const filter = FILTERS[Math.floor((this.position - start) * PHASES)];
      let sum = 0;
      for (let tap = 0; tap < filter.length; tap++) sum += filter[tap] * this.input[start + tap];
      if (this.frame.push(32767 * Math.max(-1, Math.min(1, sum))) === FRAME) {
        this.port.postMessage(Int16Array.from(this.frame.splice(0)));
      }
    }
    this.position -= this.input.splice(0, Math.floor(this.position)).length;
    return true;
  }
});
