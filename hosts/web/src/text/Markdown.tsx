/** Draws Markdown's tokens as elements. No HTML is ever made from the text, so none can take effect. */
import type { MarkedToken, Token, Tokens } from "marked";
import { createContext, createElement, memo, type ReactNode, useContext, useRef } from "react";
import { t } from "../labels";
import { Code } from "./Code";
import { Formula } from "./Formula";
import { type Lexed, lex } from "./lex";
import type { MathToken } from "./math";

// Rows come and go as the reader scrolls. What was parsed lives as long as its record.
const finished = new WeakMap<object, Lexed>();

const Cut = createContext(false);

interface Props {
  text: string;
  owner: object;
  streaming?: boolean;
  /** Whether the text is only the start of what was written. */
  cut?: boolean;
}

export function Markdown({ text, owner, streaming, cut = false }: Props) {
  const growing = useRef<Lexed>(undefined);
  const lexed = lex(text, streaming ? growing.current : finished.get(owner));
  if (streaming) growing.current = lexed;
  else finished.set(owner, lexed);
  return (
    <div className="prose">
      <Cut value={cut}>{draw(lexed.blocks)}</Cut>
    </div>
  );
}

const draw = (tokens: Token[] = []) => tokens.map((token, index) => <Piece key={index} token={token as MarkedToken} />);

const Piece = memo(({ token }: { token: MarkedToken | MathToken }): ReactNode => {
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
      return <List list={token} />;
    case "math":
      return <Formula {...token} />;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled />;
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Fenced code={token} />;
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

/** Items keep the numbers that they were given, unless each repeats the first. */
function List({ list }: { list: Tokens.List }) {
  const numbers = list.items.map(({ raw }) => Number.parseInt(raw, 10));
  const kept = list.ordered && numbers.some((number) => number !== numbers[0]) ? numbers : [];
  const items = list.items.map(({ tokens }, key) => createElement("li", { key, value: kept[key] }, draw(tokens)));
  return list.ordered ? <ol start={Number(list.start)}>{items}</ol> : <ul>{items}</ul>;
}

function Fenced({ code }: { code: Tokens.Code }) {
  const closed = /\n *(```+|~~~+)$/.test(code.raw.trimEnd().slice(-40));
  const cut = useContext(Cut);
  return <Code text={code.text} info={code.lang} closed={closed} copyable={closed || !cut} />;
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
