import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** A piece of a response: a Chat Completions delta, or something to wait for. */
export type Step = Record<string, unknown> | (() => Promise<unknown>);

export interface Gate {
  reached: Promise<void>;
  release(): void;
}

export const steps = {
  text: (content: string): Step => ({ content }),
  reasoning: (text: string): Step => ({ reasoning_content: text }),
  call: (name: string, input: object = {}): Step => ({ call: { name, arguments: JSON.stringify(input) } }),
};

/** A model on loopback. It gives one scripted response to each request, in order, and a 400 when none is left. */
export class ScriptedModel {
  /** The bodies so far. */
  readonly requests: any[] = [];
  url = "";
  readonly #script: ((response: ServerResponse) => unknown)[] = [];
  #calls = 0;
  readonly #server = createServer(async (request, response) => {
    if (request.method === "GET") return response.end(JSON.stringify({ data: [{ id: "scripted" }, { id: "other" }] }));
    const body = await json(request).catch(() => undefined);
    if (!body) return response.destroy();
    this.requests.push(body);
    return (this.#script.shift() ?? failure(400, "Nothing is scripted for this request."))(response);
  });

  static async start(): Promise<ScriptedModel> {
    const model = new ScriptedModel();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    model.url = `http://127.0.0.1:${(model.#server.address() as AddressInfo).port}/v1`;
    return model;
  }

  responds(...response: Step[]): this {
    this.#script.push((out) => this.#stream(response, out));
    return this;
  }

  says(...parts: string[]): this {
    return this.responds(...parts.map(steps.text));
  }

  calls(name: string, input: object = {}): this {
    return this.responds(steps.call(name, input));
  }

  /** Stops between the two until the gate is released. A string is text. */
  holds(before: (Step | string)[] = [], after: (Step | string)[] = []): Gate {
    const [reached, reach] = signal();
    const [released, release] = signal();
    const wait = () => {
      reach();
      return released;
    };
    this.responds(...[...before, wait, ...after].map((step) => (typeof step === "string" ? steps.text(step) : step)));
    return { reached, release };
  }

  fails(status: number, message = "The model was told to fail."): this {
    this.#script.push(failure(status, message));
    return this;
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #stream(response: Step[], out: ServerResponse): Promise<void> {
    const send = (chunk: object) => out.write(`data: ${JSON.stringify(chunk)}\n\n`);
    out.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
    let index = 0;
    for (const step of response) {
      if (typeof step === "function") {
        await step();
      } else {
        const call = step.call && {
          index: index++,
          id: `call_${++this.#calls}`,
          type: "function",
          function: step.call,
        };
        send({ choices: [{ index: 0, delta: call ? { tool_calls: [call] } : step }] });
      }
    }
    send({ choices: [{ index: 0, delta: {}, finish_reason: index ? "tool_calls" : "stop" }] });
    send({ choices: [], usage: { prompt_tokens: 120, completion_tokens: 30 } });
    out.end("data: [DONE]\n\n");
  }
}

function failure(status: number, message: string) {
  return (out: ServerResponse) =>
    out.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify({ error: { message } }));
}

function signal(): [Promise<void>, () => void] {
  let fire = () => {};
  const fired = new Promise<void>((resolve) => {
    fire = resolve;
  });
  return [fired, fire];
}
