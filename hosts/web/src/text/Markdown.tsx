/** Draws Markdown's tokens as elements. No HTML is ever made from the text, so none can take effect. */
import type { MarkedToken, Token, Tokens } from "marked";
import { createElement, memo, type ReactNode, useRef } from "react";
import { t } from "../labels";
import { CopyButton } from "../parts/CopyButton";
import { type Lexed, lex } from "./lex";

// Rows come and go as the reader scrolls. What was parsed lives as long as its record.
const finished = new WeakMap<object, Lexed>();

export function Markdown({ text, owner, streaming }: { text: string; owner: object; streaming?: boolean }) {
  const growing = useRef<Lexed>(undefined);
  const lexed = lex(text, streaming ? growing.current : finished.get(owner));
  if (streaming) growing.current = lexed;
  else finished.set(owner, lexed);
  return <div className="prose">{draw(lexed.blocks)}</div>;
}

const draw = (tokens: Token[] = []) => tokens.map((token, index) => <Piece key={index} token={token as MarkedToken} />);

const Piece = memo(({ token }: { token: MarkedToken }): ReactNode => {
  switch (token.type) {
    case "space":
      return null;
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "heading":
      return createElement(`h${Math.min(token.depth + 1, 6)}`, null, draw(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, draw(token.tokens));
    case "br":
    case "hr":
      return createElement(token.type);
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
    case "list_item":
      return <li>{draw(token.tokens)}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled />;
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code code={token} />;
    case "table":
      return <Table table={token} />;
    case "link":
      return <Link link={token}>{draw(token.tokens)}</Link>;
    case "image":
      return <Link link={token}>{`[${token.text || t.image}]`}</Link>;
    case "escape":
      return token.text;
    case "text":
      return token.tokens ? draw(token.tokens) : decodeEntities(token.raw);
    case "html":
      return token.block ? <p>{token.raw.trimEnd()}</p> : /^<br ?\/?>$/.test(token.raw) ? <br /> : token.raw;
    default:
      return (token as Token).raw;
  }
});

function Link({ link, children }: { link: Tokens.Link | Tokens.Image; children: ReactNode }) {
  const { href, title, raw } = link;
  // It may be a file's path, or code such as `handlers[0](event)`.
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return raw;
  const address = decodeEntities(href, /&amp;/g);
  return (
    <a href={address} title={address} target="_blank" rel="noopener noreferrer">
      {children}
      {title && ` (${title})`}
    </a>
  );
}

function Code({ code }: { code: Tokens.Code }) {
  return (
    <figure className="code">
      <figcaption>
        <span className="clip">{code.lang}</span>
        <CopyButton text={() => code.text} />
      </figcaption>
      <pre>{code.text}</pre>
    </figure>
  );
}

function Table({ table }: { table: Tokens.Table }) {
  const cells = (tag: string, row: Tokens.TableCell[]) =>
    row.map((cell, key) => createElement(tag, { key, style: { textAlign: cell.align } }, draw(cell.tokens)));
  return (
    <div className="table">
      <table>
        <thead>
          <tr>{cells("th", table.header)}</tr>
        </thead>
        <tbody>
          {table.rows.map((row, index) => (
            <tr key={index}>{cells("td", row)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The browser knows the names. It is given one entity at a time, which cannot hold a tag. */
function decodeEntities(text: string, pattern = /&#?\w{1,32};/g): string {
  return text.replace(pattern, (entity) => new DOMParser().parseFromString(entity, "text/html").body.textContent);
}
