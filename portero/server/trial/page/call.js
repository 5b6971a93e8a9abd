// A call on Portero's browser line. Copy this file and microphone.js to use it in your own page.

const RATE = 8000;

/**
 * Asks for the microphone, and calls. It rejects as `getUserMedia` does.
 *
 * `start` has the fields of the first message, such as {conversation: id}. `on` gets each message
 * from Portero, and also {type: "level", decibels} and, last of all, {type: "closed", code, reason}.
 */
export async function call(url, start, on) {
  // Noise suppression changes a voice. Echo cancellation keeps the prompts out of the answers.
  const microphone = await navigator.mediaDevices.getUserMedia({
    audio: { channelCount: 1, echoCancellation: true, noiseSuppression: false },
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule(new URL("microphone.js", import.meta.url));
  const frames = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0 });
  const source = context.createMediaStreamSource(microphone);
  const player = new Player(context);

  const socket = new WebSocket(url);
  const send = (data) => socket.readyState === WebSocket.OPEN && socket.send(data);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    send(JSON.stringify({ type: "start", ...start }));
    source.connect(frames);
    frames.port.onmessage = ({ data }) => {
      send(data);
      on({ type: "level", decibels: level(data) });
    };
  };
  socket.onmessage = ({ data }) => {
    if (data instanceof ArrayBuffer) return player.play(new Int16Array(data));
    const message = JSON.parse(data);
    if (message.type === "clear") player.clear();
    on(message);
  };
  socket.onclose = ({ code, reason }) => {
    frames.port.onmessage = null;
    microphone.getTracks().forEach((track) => track.stop());
    context.close();
    on({ type: "closed", code, reason });
  };
  return {
    press: (key) => send(JSON.stringify({ type: "key", key })),
    hangUp: () => socket.close(1000),
  };
}

class Player {
  sources = [];
  end = 0;

  constructor(context) {
    this.context = context;
    // Browsers raise a buffer's rate roughly, which adds a hiss above the telephone's band.
    this.output = new BiquadFilterNode(context, { type: "lowpass", frequency: 3800 });
    this.output.connect(context.destination);
  }

  play(pcm) {
    const buffer = new AudioBuffer({ length: pcm.length, sampleRate: RATE });
    buffer.copyToChannel(Float32Array.from(pcm, (sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    const start = Math.max(this.end, this.context.currentTime);
    source.connect(this.output);
    source.start(start);
    this.sources.push(source);
    this.end = start + buffer.duration;
  }

  clear() {
    this.sources.splice(0).forEach((source) => source.stop());
    this.end = 0;
  }
}

function level(pcm) {
  const power = pcm.reduce((sum, sample) => sum + (sample / 32768) ** 2, 0) / pcm.length;
  return 10 * Math.log10(power + 1e-10);
}
