import { afterAll, beforeAll, describe, it, vi } from "vitest";
import { PAGES } from "./pages.ts";
import { window } from "./render.ts";
import { startTeam, type Team } from "./team.ts";

let team: Team;

beforeAll(async () => {
  team = await startTeam();
  vi.stubGlobal("window", window);
});

afterAll(async () => {
  await team.close();
  vi.unstubAllGlobals();
});

const IDLE = { busy: false, error: undefined, approvals: [] };

describe.concurrent.each(PAGES)("%s", (_name, open) => {
  async function begin(what: string) {
    const visit = await team.visit();
    const page = await open(visit);
    const asked = `${what} ${visit.key}`;
    page.send(asked);
    return { ...visit, page, asked, reload: () => reload(visit, page) };
  }

  function reload(visit, page) {
    const threadId = page.threadId();
    page.close();
    return open(visit, threadId);
  }

  it("chats for two turns, and shows them after a reload", async ({ expect }) => {
    const { page, key, asked, reload } = await begin("Hello");
    await expect.poll(page.screen).toMatchObject({ ...IDLE, said: [asked, `Hello, ${key}.`] });
    page.send("Hello again");

    const screen = { ...IDLE, said: [asked, `Hello, ${key}.`, "Hello again", "Hello, again."] };
    await expect.poll(page.screen).toMatchObject(screen);
    await expect.poll((await reload()).screen).toMatchObject(screen);
  });

  it("shows parallel subagents as they write, apart from the chat", async ({ expect }) => {
    const { page, asked, release } = await begin("Compare");
    const both = (done: boolean, rest: string) =>
      ["north", "south"].map((name) => ({ name, done, text: `${name} is ${rest}` }));
    await expect
      .poll(page.screen)
      .toMatchObject({ busy: true, said: [asked, "Asking."], subagents: both(false, "") });
    release();

    const said = [asked, "Asking.", "Compared."];
    await expect.poll(page.screen).toMatchObject({ ...IDLE, said, subagents: both(true, "fine.") });
  });

  it("shows an artifact once, in later turns and after a reload too", async ({ expect }) => {
    const { page, asked, reload } = await begin("Report");
    const cards = ["Q3 report"];
    await expect.poll(page.screen).toMatchObject({ ...IDLE, cards, said: [asked, "Reported."] });
    page.send("Hello again");

    const screen = { ...IDLE, cards, said: [asked, "Reported.", "Hello again", "Hello, again."] };
    await expect.poll(page.screen).toMatchObject(screen);
    await expect.poll((await reload()).screen).toMatchObject(screen);
  });

  it("takes approvals inside subagents, before and after a reload", async ({ expect }) => {
    const { page, key, asked, refunds, reload } = await begin("Twice");
    const approvals = [{ tool: "refund", args: { order: key } }];
    await expect.poll(page.screen).toMatchObject({ busy: false, approvals });
    const [first] = page.screen().approvals;
    expect(refunds()).toBe(0);
    page.decide(first!.id, true);

    const next = { busy: false, approvals: [{ id: expect.not.stringContaining(first!.id) }] };
    await expect.poll(page.screen).toMatchObject(next);
    const reloaded = await reload();
    await expect.poll(reloaded.screen).toMatchObject(next);
    reloaded.decide(reloaded.screen().approvals[0]!.id, false);

    await expect.poll(reloaded.screen).toMatchObject({ ...IDLE, said: [asked, "Settled."] });
    expect(refunds()).toBe(1);
  });

  it("picks a run up after a reload", async ({ expect }) => {
    const { page, asked, release, reload } = await begin("Slow");
    const halfway = { busy: true, said: [asked, "First half. "], cards: ["Q3 report"] };
    await expect.poll(page.screen).toMatchObject(halfway);
    const reloaded = await reload();
    await expect.poll(reloaded.screen).toMatchObject(halfway);
    release();

    const said = [asked, "First half. Second half."];
    await expect.poll(reloaded.screen).toMatchObject({ ...IDLE, said, cards: ["Q3 report"] });
  });

  it("stops a run, and goes on chatting", async ({ expect }) => {
    const { page, user, asked } = await begin("Slow");
    await expect.poll(page.screen).toMatchObject({ said: [asked, "First half. "] });
    await page.stop();

    await expect
      .poll(() => user.sdk.runs.list(page.threadId()))
      .toMatchObject([{ status: "interrupted", error: { code: "cancelled" } }]);
    await expect.poll(page.screen).toMatchObject(IDLE);
    page.send("Hello again");
    await expect
      .poll(page.screen)
      .toMatchObject({ ...IDLE, said: [asked, "Hello again", "Hello, again."] });
  });

  it("reports a run that fails", async ({ expect }) => {
    const { page } = await begin("Fail");
    await expect
      .poll(page.screen)
      .toMatchObject({ busy: false, error: expect.stringMatching(/400/) });
  });
});
