// An OIDC issuer on loopback. It prints its URL, and then answers each line of JSON on its input with one.
const { createInterface } = require("node:readline");

async function main() {
  const { OAuth2Server } = await import(require.resolve("oauth2-mock-server"));
  const newServer = async (port) => {
    const server = new OAuth2Server();
    await server.start(port, "127.0.0.1");
    server.issuer.url = `http://127.0.0.1:${server.address().port}`;
    return server;
  };
  let server = await newServer(0);
  const { port } = server.address();
  const actions = {
    add_key: async ({ algorithm, kid }) => (await server.issuer.keys.generate(algorithm, { kid })).kid,
    sign: ({ kid, claims, header }) =>
      server.issuer.buildToken({
        kid,
        scopesOrTransform: (ownHeader, payload) => {
          Object.assign(ownHeader, header);
          Object.assign(payload, claims);
        },
      }),
    stop: () => server.stop(),
    start_without_keys: async () => {
      server = await newServer(port);
    },
  };
  console.log(JSON.stringify(server.issuer.url));
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    console.log(JSON.stringify((await actions[request.action](request)) ?? null));
  }
  process.exit();
}

main();
