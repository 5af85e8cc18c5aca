/**
 * `code` is the protocol's, or one of two more: `disconnected` (the command was never sent)
 * and `answer_lost` (it may or may not have taken effect).
 */
export class YuukiError extends Error {
  override readonly name = "YuukiError";
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
export const codeOf = (error: unknown): string | undefined => (error instanceof YuukiError ? error.code : undefined);

/** Whether a command failed for want of a runtime, so that it can be sent again on the next link. */
export const isCutOff = (error: unknown) =>
  ["disconnected", "answer_lost", "shutting_down"].includes(codeOf(error) ?? "");
