// A Vercel AI agent that streams from the Responses API.
import { appendFileSync, readFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const sdk = new NodeSDK({ traceExporter: new OTLPTraceExporter() });
sdk.start();

const real = (name, state) =>
  tool({
    inputSchema: z.object({ order: z.number() }),
    execute: async ({ order }) => {
      appendFileSync(process.env.LEDGER, `${name}\n`);
      return `order ${order} is ${state}`;
    },
  });
const result = streamText({
  experimental_telemetry: { isEnabled: true, functionId: "shop" },
  model: openai("gpt-4o-mini"),
  system: process.env.SHOP_PROMPT ?? "You help with orders.",
  prompt: readFileSync(0, "utf8"),
  stopWhen: stepCountIs(10),
  tools: { get_order: real("get_order", "paid"), refund: real("refund", "refunded") },
});
for await (const _ of result.fullStream); // Its outermost span ends with the stream.
console.log(await result.text);
await sdk.shutdown();
