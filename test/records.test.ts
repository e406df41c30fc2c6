import { compactDecrypt, createLocalJWKSet, decodeJwt, jwtVerify, SignJWT } from "jose";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { callerOf, EVERYONE, type Mandate, startMandate } from "./support/mandate.ts";

let mandate: Mandate;
let admin: Mandate["admin"];

const model = (name: string, fields = {}) => ({
  kind: "model",
  name,
  base_url: "https://models.example.com/v1",
  model: "m",
  ...fields,
});
const tool = (name: string, fields = {}) => ({
  kind: "tool",
  name,
  type: "http",
  url: "https://api.example.com/x",
  ...fields,
});
const agent = (name: string, fields = {}) => ({ kind: "agent", name, model: "base", ...fields });
const attribute = (name: string, type = "string", of = ["actor", "resource"]) => ({
  kind: "attribute",
  name,
  type,
  of,
});
const forbid = (name: string, when: string) => ({
  kind: "policy",
  name,
  effect: "forbid",
  actions: ["inspect"],
  resources: ["*"],
  when,
});

const apply = (records: object[], options = {}) =>
  admin.call("POST", "/v1/apply", { records, ...options });
const changes = async (records: object[], options = {}) =>
  (await admin.ok("POST", "/v1/apply", { records, ...options })).changes.map(
    ({ change, version }) => `${change} ${version}`,
  );
const read = (path: string) => admin.ok("GET", `/v1/records/${path}`);
const statusOf = async (...request: Parameters<typeof admin.call>) =>
  (await admin.call(...request)).status;
const keyCaller = async (fields: object) => {
  const { id, key } = await admin.ok("POST", "/v1/keys", fields);
  return { id, ...callerOf(mandate.url, key) };
};

beforeAll(async () => {
  mandate = await startMandate({ limits: { request_bytes: 50_000 } });
  admin = mandate.admin;
  await mandate.apply(EVERYONE, model("base"), attribute("region"));
});
afterAll(() => mandate.close());

describe("requests", () => {
  test("every route but the public ones refuses an anonymous caller", async () => {
    const { paths } = (await (await fetch(`${mandate.url}/openapi.json`)).json()) as any;
    const guarded = Object.entries<any>(paths).flatMap(([path, methods]) =>
      Object.keys(methods)
        .filter((method) => methods[method].security.length > 0)
        .map((method) => [method.toUpperCase(), path] as const),
    );
    expect(guarded).toContainEqual(["POST", "/v1/apply"]);
    for (const [method, path] of guarded) {
      const response = await fetch(mandate.url + path.replace(/\{\w+\}/g, "x"), { method });
      expect([path, ((await response.json()) as any).error.code]).toEqual([
        path,
        "unauthenticated",
      ]);
    }
  });

  test.each([
    ["malformed JSON", '{"value": hunter2}', {}, 400, "not valid JSON"],
    ["no body", "", {}, 400, "value: Required"],
    [
      "a form",
      "a=b",
      { "content-type": "application/x-www-form-urlencoded" },
      415,
      "application/json",
    ],
    ["a misspelt field", '{"value": "v", "origin": []}', {}, 400, 'Did you mean "origins"?'],
    ["deep nesting", "[".repeat(5000) + "]".repeat(5000), {}, 400, "nested"],
    ["a key __proto__", '{"__proto__": {}}', {}, 400, "__proto__"],
    ["Latin-1", Buffer.from('{"value": "é"}', "latin1"), {}, 400, "UTF-8"],
    ["a large body", JSON.stringify({ value: "hunter2".repeat(9000) }), {}, 413, '"request_bytes"'],
  ])("%s gets an error that names the cause", async (_, body, headers, status, message) => {
    const answer = await admin.call("PUT", "/v1/secrets/s", undefined, { body, headers });
    expect(answer).toMatchObject({
      status,
      body: { error: { message: expect.stringContaining(message) } },
    });
    expect(JSON.stringify(answer.body)).not.toContain("hunter2");
  });

  test("an unknown route is a 404 in the error shape", async () => {
    expect(await admin.call("GET", "/v1/nothing")).toMatchObject({
      status: 404,
      body: { error: { code: "not_found" } },
    });
  });
});

describe("apply", () => {
  test("saves in any order, and changes nothing the second time", async () => {
    const records = [
      agent("front", {
        subagents: [{ name: "back", input: { state: ["page"] } }],
        state: { page: { type: "string" } },
      }),
      agent("back", {
        tools: ["find"],
        prompt: 'On {{ state.page }} for {{actor.plan}}: {{"a": 1}}',
      }),
      tool("find", { attributes: { plan: "pro" }, parameters: { type: "object", required: [] } }),
      attribute("plan"),
    ];
    expect(await changes(records, { dry_run: true })).toEqual(Array(4).fill("created 1"));
    expect(await statusOf("GET", "/v1/records/agent/front")).toBe(404);
    expect(await changes(records)).toEqual(Array(4).fill("created 1"));
    const before = await read("tool/find");
    records[2] = { ...records[2]!, parameters: { required: [], type: "object" } } as any;
    expect(await changes(records)).toEqual(Array(4).fill("unchanged 1"));
    expect(await changes([records[1]!, before])).toEqual(Array(2).fill("unchanged 1"));
    expect(await read("tool/find")).toEqual(before);
  });

  test.each([
    [[agent("bad", { tools: ["absent"] })], "agent:bad at tools: tool:absent does not exist"],
    [[agent("bad", { subagents: ["bad"] })], 'use the subagent "self"'],
    [
      [agent("one", { subagents: ["two"] }), agent("two", { subagents: ["one"] })],
      "agent:one → agent:two → agent:one",
    ],
    [
      [agent("bad", { promt: "" })],
      'agent:bad at promt: Unknown field "promt". Did you mean "prompt"?',
    ],
    [[agent("bad", { prompt: "{{user}}" })], "Unknown variable {{user}}"],
    [[agent("bad", { prompt: "{{actor.regoin}}" })], 'Did you mean "region"?'],
    [[agent("bad", { prompt: "{{state.page}}" })], 'Unknown state key "page"'],
    [
      [agent("bad", { delegation: "discovery", discover: { attributes: { region: 1 } } })],
      "discover.attributes.region",
    ],
    [[tool("bad", { url: "http://api.example.com" })], "url: Use an https:// URL"],
    [
      [model("bad", { base_url: "https://user:pw@example.com" })],
      "base_url: Put credentials in a secret",
    ],
    [[tool("bad", { bind: { org: "actor.org" } })], 'bind.org: Unknown field of actor "org"'],
    [
      [tool("bad", { approval: { when: "arg.amount > 1" } })],
      "approval.when: Unknown variable: arg",
    ],
    [
      [
        tool("bad", {
          parameters: { type: "object", properties: { amount: {} } },
          approval: { when: "has(args.amuont)" },
        }),
      ],
      'Unknown argument "amuont"',
    ],
    [[agent("bad", { tools: Array(100_000).fill(1) })], '"request_values"'],
    [[tool("bad", { approval: { by: "finanse" } })], "approval.by: role:finanse does not exist"],
    [[tool("bad", { attributes: { region: 7 } })], "Declared as string, but this is int"],
    [[tool("bad", { attributes: { regoin: "eu" } })], 'Did you mean "region"?'],
    [[forbid("bad", "has(resource.regoin)")], 'Did you mean "region"?'],
    [
      [{ kind: "skill", name: "bad", description: "d", body: "é".repeat(1_000_000) }],
      '"record_bytes"',
    ],
  ])("refuses bad record %#, and saves nothing beside it", async (records, message) => {
    const { body } = await apply([model("bystander"), ...records]);
    expect(body.error.message).toContain(message);
    expect(await statusOf("GET", "/v1/records/model/bystander")).toBe(404);
  });

  test("a declaration cannot change or go under the records that use it", async () => {
    await mandate.apply(attribute("level", "int"), forbid("low", "actor.level < 3"));
    expect((await apply([attribute("level")])).body.error.message).toContain("policy:low at when");
    expect((await admin.call("DELETE", "/v1/records/attribute/level")).body.error.details).toEqual({
      linked_by: ["policy:low"],
    });
    expect(await changes([attribute("level"), forbid("low", 'actor.level == "low"')])).toEqual([
      "updated 2",
      "updated 2",
    ]);
  });

  test("large records and awkward text come back whole", async () => {
    const skills = ["a", "b", "c"].map((name) => ({
      kind: "skill",
      name,
      description: "'; \u0000 \ud800 😀",
      body: '"\\é'.repeat(100_000),
      files: { constructor: "x" },
    }));
    await mandate.apply(skills);
    expect((await read("skill")).records.map(({ meta: _, ...record }) => record)).toEqual(skills);
  });
});

describe("versions", () => {
  test("a draft waits beside the live version until it is published, and an old one can return", async () => {
    const [first, second] = ["one", "two"].map((prompt) => agent("versioned", { prompt }));
    await mandate.apply(first!);
    expect(await changes([second!], { draft: true })).toEqual(["updated 2"]);
    expect(await changes([first!])).toEqual(["unchanged 1"]);
    expect(await read("agent/versioned")).toMatchObject({
      prompt: "one",
      meta: { published_version: 1, draft_version: 2 },
    });
    expect((await read("agent/versioned?mode=draft")).prompt).toBe("two");
    const publish = (body = {}) => admin.ok("POST", "/v1/records/agent/versioned/publish", body);
    expect(await publish()).toMatchObject({
      prompt: "two",
      meta: { published_version: 2, draft_version: null },
    });
    expect(await publish({ version: 1 })).toMatchObject({ prompt: "one", meta: { version: 3 } });
    expect((await read("agent/versioned?version=2")).prompt).toBe("two");
    expect(await read("agent/versioned/versions?limit=2")).toMatchObject({
      versions: [{ version: 3 }, { version: 2 }],
      next: 2,
    });
    expect(await read("agent/versioned/versions?after=2")).toMatchObject({
      versions: [{ version: 1 }],
      next: null,
    });
  });

  test("nothing live links a draft, a draft's links hold, and access records have no drafts", async () => {
    await changes([tool("early"), agent("eager", { tools: ["early"] })], { draft: true });
    const { body } = await admin.call("POST", "/v1/records/agent/eager/publish");
    expect(body.error.message).toContain("tool:early is only a draft");
    expect(await statusOf("DELETE", "/v1/records/tool/early")).toBe(409);
    expect(await statusOf("DELETE", "/v1/records/agent/eager")).toBe(204);
    expect(await statusOf("DELETE", "/v1/records/tool/early")).toBe(204);
    expect((await apply([attribute("soon")], { draft: true })).body.error.message).toContain(
      "Only resources have drafts",
    );
  });

  test("a live save cannot close a cycle with a draft", async () => {
    await mandate.apply(agent("left"), agent("right"));
    await changes([agent("left", { subagents: ["right"] })], { draft: true });
    expect((await apply([agent("right", { subagents: ["left"] })])).body.error.message).toContain(
      "With drafts",
    );
  });

  test("attributes make no version, and stay until they are replaced", async () => {
    await mandate.apply(tool("tagged"));
    expect(await changes([tool("tagged", { attributes: { region: "eu" } })])).toEqual([
      "updated 1",
    ]);
    await mandate.apply(tool("tagged", { method: "POST" }));
    expect((await read("tool/tagged")).attributes).toEqual({ region: "eu" });
    await mandate.apply(tool("tagged", { attributes: {} }));
    expect((await read("tool/tagged")).attributes).toBeUndefined();
  });

  test("pages list every record once", async () => {
    await mandate.apply(
      ["p1", "p2", "p3"].map((name) => ({ kind: "middleware", name, type: "pii" })),
    );
    expect(await read("middleware?limit=2")).toMatchObject({
      records: [{ name: "p1" }, { name: "p2" }],
      next: "p2",
    });
    expect(await read("middleware?limit=2&after=p2")).toMatchObject({
      records: [{ name: "p3" }],
      next: null,
    });
  });
});

describe("concurrent saves", () => {
  const times = (count: number) => [...Array(count).keys()];
  const statuses = async (calls: Promise<{ status: number }>[]) =>
    (await Promise.all(calls)).map(({ status }) => status).sort();

  test("each gets a version of its own", async () => {
    const saves = await Promise.all(
      times(12).map((n) => changes([agent("busy", { prompt: `${n}` })])),
    );
    for (const [n, [change]] of saves.entries()) {
      expect((await read(`agent/busy?version=${change.split(" ")[1]}`)).prompt).toBe(`${n}`);
    }
  });

  test("of those with the same If-Match, one wins", async () => {
    const created = await admin.request("PUT", "/v1/records/agent/matched", { model: "base" });
    const headers = { "if-match": created.headers.get("etag")! };
    const put = (n: number) =>
      admin.call(
        "PUT",
        "/v1/records/agent/matched",
        { model: "base", prompt: `${n}` },
        { headers },
      );
    expect(await statuses(times(6).map(put))).toEqual([200, 412, 412, 412, 412, 412]);
    expect(await statusOf("DELETE", "/v1/records/agent/matched", undefined, { headers })).toBe(412);
  });

  test.each(times(3))("they leave no cycle and no dangling link (round %i)", async (n) => {
    const [a, b] = [`ping${n}`, `pong${n}`];
    await mandate.apply(agent(a), agent(b), tool(a));
    expect(
      await statuses([
        apply([agent(a, { subagents: [b] })]),
        apply([agent(b, { subagents: [a] })]),
      ]),
    ).toEqual([200, 400]);
    const race = [
      apply([agent(`user${n}`, { tools: [a] })]),
      admin.call("DELETE", `/v1/records/tool/${a}`),
    ];
    expect([
      [200, 409],
      [204, 400],
    ]).toContainEqual(await statuses(race));
  });
});

describe("an editor", () => {
  let editor: Mandate["admin"];
  beforeAll(async () => {
    await mandate.apply(
      tool("open"),
      tool("closed"),
      agent("mine", { attributes: { region: "eu" } }),
      agent("theirs"),
      {
        kind: "role",
        name: "editor",
        grants: [
          { actions: ["edit", "view"], resources: ["agent:mine", "tool:open"] },
          { actions: ["use"], resources: ["model:base", "tool:open"] },
          { actions: ["admin", "mint"] },
        ],
        members: [{ user: "eve", tenant: "acme" }],
      },
    );
    editor = await mandate.user({ subject: "eve", roles: [] });
  });

  test("saves and lists what its role names", async () => {
    const saved = await editor.ok(
      "PUT",
      "/v1/records/agent/mine",
      agent("mine", { tools: ["open"] }),
    );
    expect(saved).toMatchObject({ attributes: { region: "eu" }, meta: { version: 2 } });
    expect(await editor.ok("GET", "/v1/records/agent?limit=1")).toEqual({
      records: [saved],
      next: null,
    });
  });

  test.each([
    [
      "PUT",
      "/v1/records/agent/mine",
      agent("mine", { tools: [{ name: "closed", include: "if_permitted" }] }),
    ],
    ["PUT", "/v1/records/agent/mine", agent("mine", { attributes: {} })],
    ["DELETE", "/v1/records/agent/mine", undefined],
    ["PUT", "/v1/records/agent/theirs", agent("theirs")],
    ["POST", "/v1/records/agent/theirs/publish", {}],
    ["GET", "/v1/records/agent/theirs", undefined],
    ["GET", "/v1/records/agent/absent", undefined],
    ["PUT", "/v1/records/tool/open", tool("open", { url: "https://elsewhere.example.com" })],
    ["POST", "/v1/apply", { records: [EVERYONE] }],
    ["GET", "/v1/records/role", undefined],
    ["GET", "/v1/secrets", undefined],
    ["POST", "/v1/keys", { actions: ["admin"] }],
    ["POST", "/v1/tokens", { subject: "x" }],
  ])("is refused %s %s (%#)", async (method, path, body) => {
    expect((await editor.call(method, path, body)).body.error.code).toBe("permission_denied");
  });
});

describe("credentials", () => {
  test("a secret is stored sealed to the Runtime, with its origins", async () => {
    const body = { value: "sk-hunter2\n", origins: ["https://API.example.com:443/v1"] };
    await admin.ok("PUT", "/v1/secrets/vendor", body);
    const DB = mandate.db;
    const row = await DB.prepare("select * from secrets").first();
    expect(JSON.stringify([row, await admin.ok("GET", "/v1/secrets")])).not.toContain("hunter2");
    const opened = await compactDecrypt(
      row.sealed,
      JSON.parse(mandate.secrets.runtime.UNSEALING_KEYS).keys[0],
    );
    expect(new TextDecoder().decode(opened.plaintext)).toBe("sk-hunter2");
    expect(opened.protectedHeader).toMatchObject({
      name: "vendor",
      origins: ["https://api.example.com"],
    });

    await mandate.apply(model("keyed", { secret: "vendor" }));
    expect(await statusOf("DELETE", "/v1/secrets/vendor")).toBe(409);
    await mandate.apply(model("keyed"));
    expect(await statusOf("DELETE", "/v1/secrets/vendor")).toBe(204);
  });

  test("a key does what it lists, in its tenant, until it is revoked", async () => {
    const minter = await keyCaller({ actions: ["mint"], tenant: "acme" });
    const { token } = await minter.ok("POST", "/v1/tokens", { subject: "alice" });
    expect(decodeJwt(token).actor).toMatchObject({
      issuer: "local",
      tenant: "acme",
      key_id: minter.id,
    });
    expect(
      (await minter.call("POST", "/v1/tokens", { subject: "bob", tenant: "globex" })).status,
    ).toBe(403);
    expect((await minter.call("GET", "/v1/keys")).status).toBe(403);
    expect((await minter.call("GET", "/v1/records/model/base")).status).toBe(403);
    expect(JSON.stringify(await admin.ok("GET", "/v1/keys"))).not.toMatch(/mk_|hash/);
    await admin.ok("DELETE", `/v1/keys/${minter.id}`);
    expect((await minter.call("POST", "/v1/tokens", { subject: "alice" })).status).toBe(401);
  });

  test("a key works in X-Api-Key too", async () => {
    const { token } = await keyCaller({ actions: ["view"] });
    const response = await fetch(`${mandate.url}/v1/records/model/base`, {
      headers: { "x-api-key": token },
    });
    expect(await response.json()).toMatchObject({ name: "base" });
  });

  test.each([
    ["/v1/keys", { actions: ["admin"], tenant: "acme" }, "tenant"],
    ["/v1/tokens", { subject: "" }, "subject"],
    ["/v1/tokens", { subject: "bootstrap", issuer: "api-key" }, "issuer"],
    ["/v1/tokens", { subject: "a", attributes: { region: 1 } }, "attributes.region"],
    ["/v1/tokens", { subject: "a", attributes: { tenant: "globex" } }, "attributes.tenant"],
  ])("%s refuses %j", async (route, body, path) => {
    expect((await admin.call("POST", route, body)).body.error.details.problems).toMatchObject([
      { path },
    ]);
  });

  test("a token counts only with our signature, its own typ and time left", async () => {
    const { token } = await mandate.user();
    const jwks = await admin.ok("GET", "/.well-known/jwks.json");
    expect(jwks.keys[0].d).toBeUndefined();
    const { payload, protectedHeader } = await jwtVerify(token, createLocalJWKSet(jwks));
    const [key] = JSON.parse(mandate.secrets.serviceApi.SIGNING_KEYS).keys;
    const signed = (claims: object, header = {}) =>
      new SignJWT({ ...payload, ...claims })
        .setProtectedHeader({ ...protectedHeader, ...header })
        .sign(key);
    const statusWith = async (jwt: string) =>
      (await callerOf(mandate.url, jwt).call("GET", "/v1/records/agent")).status;
    expect(await statusWith(await signed({}))).toBe(200);
    expect(await statusWith(await signed({ exp: 1 }))).toBe(401);
    expect(await statusWith(await signed({}, { typ: "mandate-bundle+jwt" }))).toBe(401);
    const altered = (await signed({ iat: 1 })).replace(/[^.]+$/, token.split(".")[2]!);
    expect(await statusWith(altered)).toBe(401);
  });
});
