// A real OpenID Connect provider on loopback. It prints its address, then reads the client's from stdin.
// Its form asks only for a name: NAME has the address NAME@example.test and the groups that ACCOUNTS gives.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const accounts = JSON.parse(process.env.ACCOUNTS);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);
const [pages] = await once(process.stdin, "data");
process.stdin.on("end", () => process.exit());

const provider = new Provider(issuer, {
  clients: [{ client_id: "spanjudge", client_secret: "hush", redirect_uris: [`${String(pages).trim()}/signed-in`] }],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  features: { devInteractions: { enabled: false } },
  renderError: (context, told) => Object.assign(context, { body: told }),
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.test`, email_verified: true, groups: accounts[sub] }),
  }),
});
const answer = provider.callback();
server.on("request", async (request, response) => {
  const url = new URL(request.url, issuer);
  if (!url.pathname.startsWith("/interaction/")) return answer(request, response);
  const accountId = url.searchParams.get("name");
  if (!accountId) return response.setHeader("content-type", "text/html").end('<form><input name="name"></form>');
  const grant = new provider.Grant({ accountId, clientId: "spanjudge" });
  grant.addOIDCScope("openid email profile");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
});
console.log("ready");
