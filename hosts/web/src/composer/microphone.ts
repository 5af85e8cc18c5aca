import { t } from "../labels";
import { base64Of } from "../parts/files";
import { messageOf } from "../state/toasts";

const PIECE_MS = 500;

export interface Microphone {
  /** Gives `send` each piece in base64, one after the other. Resolves once the last has been sent. */
  record(send: (data: string) => Promise<unknown>): Promise<void>;
  /** Ends the recording too. Harmless to repeat. */
  release(): void;
}

/** The browser's own. Its audio stays in whatever format the browser records. */
export async function openMicrophone(): Promise<Microphone> {
  if (!navigator.mediaDevices || !window.MediaRecorder) throw new Error(t.microphoneNeedsHttps);
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(t.microphoneErrors[error.name] ?? messageOf(error));
  });
  let recorder: MediaRecorder | undefined;
  return {
    record: (send) =>
      new Promise((resolve, reject) => {
        let sent: Promise<unknown> = Promise.resolve();
        recorder = new MediaRecorder(stream);
        recorder.ondataavailable = ({ data }) => {
          if (data.size) sent = sent.then(() => base64Of(data)).then(send);
          sent.catch(reject);
        };
        recorder.onerror = ({ error }) => reject(error);
        recorder.onstop = () => sent.then(() => resolve(), reject);
        recorder.start(PIECE_MS);
      }),
    release() {
      if (recorder?.state === "recording") recorder.stop();
      for (const track of stream.getTracks()) track.stop();
    },
  };
}
