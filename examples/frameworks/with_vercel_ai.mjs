import { openai } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const sdk = new NodeSDK({ traceExporter: new OTLPTraceExporter() });
sdk.start();

let attempts = 0;
const { text } = await generateText({
  experimental_telemetry: { isEnabled: true, functionId: "travel", metadata: { sessionId: "chat-7", userId: "ada" } },
  model: openai.chat("gpt-4o-mini"),
  prompt: process.argv[2],
  stopWhen: stepCountIs(10),
  tools: {
    get_weather: tool({
      inputSchema: z.object({ city: z.string() }),
      execute: async ({ city }) => (city === "Paris" ? "18°C, cloudy" : "24°C, sunny"),
    }),
    convert: tool({
      inputSchema: z.object({ amount: z.number(), src: z.string(), dst: z.string() }),
      execute: async ({ amount, dst }) => {
        if (attempts++ === 0) throw new Error("rate service unavailable");
        return `${amount * 162.5} ${dst}`;
      },
    }),
  },
});
console.log(text);
await sdk.shutdown();
