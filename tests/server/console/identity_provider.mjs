// A real OpenID Connect provider on loopback. Any password signs in, and a login such as
// `ann+red+blue` is the user ann in the groups red and blue. `GET /groups?ann=blue`
// changes her groups. Whoever has `long` in their name gets a refresh token, which works once.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Another site than trueup's, as a browser sees it.
const issuer = `http://localhost:${server.address().port}`;
console.log(issuer);
const [redirect] = await once(createInterface({ input: process.stdin }), "line");

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const robot = (client_id) => ({
  client_id,
  client_secret: "secret",
  grant_types: ["client_credentials"],
  response_types: [],
  redirect_uris: [],
});
const changed = new Map();
const claimsOf = (login) => {
  const [name, ...groups] = login.split("+");
  return { preferred_username: name, groups: changed.get(name) ?? groups };
};
const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "trueup",
      client_secret: "secret",
      redirect_uris: [redirect],
      grant_types: ["authorization_code", "refresh_token"],
    },
    ...["portal+red+blue", "portal+interns"].map(robot),
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...claimsOf(sub) }) }),
  issueRefreshToken: (_, client, code) => code.accountId.includes("long"),
  rotateRefreshToken: true,
  extraTokenClaims: (_, token) => claimsOf(token.clientId),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({
        scope: "",
        audience: resource.replace("urn:", ""),
        accessTokenFormat: "jwt",
      }),
    },
  },
});
// Its own pages would fetch a font from the internet.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import[^;]*;/, "");
});
provider.use(async (context, next) => {
  if (context.path !== "/groups") return next();
  for (const [name, group] of Object.entries(context.query)) changed.set(name, [group]);
  context.status = 204;
});
server.on("request", provider.callback());
console.log("ready");
