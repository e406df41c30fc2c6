# A research desk. example.ts adds `model:default`, and points library.example.com at library.ts.

kind: agent
name: research
description: Has reports written in the background, and revised on request.
model: default
prompt: |
  You run a company's research desk.
  For a report, start a job for the writer and give the user its id. Do not wait for it.
  When asked about a job, get its result, read the report and summarize it in a few sentences.
  To have a report reviewed or changed, pass its id to the reviewer in artifact_ids.
  The user already sees each artifact, so never repeat one.
subagents:
  - { name: writer, run: background, output: { as_artifact: true } }
  - reviewer
---
kind: agent
name: writer
description: Researches a topic in the company's notes, and writes a report.
model: default
prompt: |
  Search the notes, then write a Markdown report that names the source of each finding.
  Say so if the notes do not cover the topic. Hand the report over as an artifact.
tools: [search_notes]
---
kind: agent
name: reviewer
description: Revises a report that is passed in artifact_ids.
model: default
prompt: |
  Revise the attached report as you are asked, and add no fact that it does not hold.
  Say in a sentence what you changed, and hand the whole new report over as an artifact.
---
kind: tool
name: search_notes
type: http
description: Searches the company's notes by keywords.
url: https://library.example.com/notes
parameters:
  type: object
  properties: { query: { type: string } }
  required: [query]
---
kind: role
name: researcher
members: [{ role: member }]
grants:
  - actions: [use]
    resources: [agent:research, agent:writer, agent:reviewer, model:default, tool:search_notes]
