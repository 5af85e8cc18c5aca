import { Client, type Transport } from "../../src/index.js";

/**
 * The view after a conformance case has come through a transport to reciter.js, with the cursor that the client
 * really reconnects with. It also runs in a page.
 */
export async function recite(transport: Transport, path: string): Promise<{ cursor: unknown; records: unknown[] }> {
  const client = new Client(transport);
  const cursor = new Promise((resolve) => client.onEvent((line) => line.type === "reopened" && resolve(line.after)));
  try {
    await client.openSession("s1");
    await client.request("recite" as never, { path } as never);
    return { cursor: await cursor, records: client.view.records("s1") };
  } finally {
    await client.close();
  }
}
