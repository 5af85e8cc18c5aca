import type { Message } from "@yuuki/client";
import { t } from "../labels";
import { size } from "../labels/format";
import { Aside } from "../parts/Fold";
import { Markdown } from "../text/Markdown";
import { CutNote, Picture } from "./Artifacts";
import { marks } from "./marks";

export function FromUser({ message }: { message: Message }) {
  return (
    <article className="user" {...marks(message)}>
      {message.attachments?.map(({ name, artifactId, mediaType, bytes }, index) =>
        artifactId && mediaType.startsWith("image/") ? (
          <Picture key={index} artifactId={artifactId} mediaType={mediaType} name={name} />
        ) : (
          <span key={index} className="tag">{`${name} · ${size(bytes)}`}</span>
        ),
      )}
      {message.text && <p className="bubble">{message.text}</p>}
      <CutNote cut={message.cut} />
    </article>
  );
}

export function FromModel({ message }: { message: Message }) {
  const { id, text, reasoning, refusal, status } = message;
  const streaming = status === "streaming";
  return (
    <article className="assistant" aria-busy={streaming} {...marks(message)}>
      <Aside id={id} head={streaming && !text ? t.thinking : t.reasoning} text={reasoning} />
      {text && <Markdown text={text} owner={message} streaming={streaming} cut={Boolean(message.cut)} />}
      {refusal && <p className="problem">{refusal}</p>}
      {status === "partial" && text && <p className="faint">{t.partial}</p>}
      <CutNote cut={message.cut} />
    </article>
  );
}
