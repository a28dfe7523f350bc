// Compiled beside the example, and never run. Each @ts-expect-error fails the build unless its line is refused.

import type { components } from "./api.js";
import { type connect, ok } from "./fanlog.js";

type Schemas = components["schemas"];
declare const fanlog: ReturnType<typeof connect>;
const path = { topicId: "customer-acme" };

// Free JSON takes any field, and a field with a default may be left out.
({
  protocol: "https",
  filterPolicy: { region: ["eu", { prefix: "us-" }], $or: [{ a: [1] }, { b: [null] }] },
  deliveryPolicy: { raw: true },
}) satisfies Schemas["NewSubscription"];
({ deliveryPolicy: { maxPerSecond: null }, eventTypes: null }) satisfies Schemas["SubscriptionPatch"];
for (const example of [{ invoice: 123 }, [1], "text", 1]) {
  await fanlog.PUT("/v1/event-types/{name}", {
    params: { path: { name: "invoice.paid" } },
    body: { description: "", example, schema: { type: "object" } },
  });
}

// @ts-expect-error A filter is an object.
({ protocol: "https", filterPolicy: "region" }) satisfies Schemas["NewSubscription"];
// @ts-expect-error There is no such protocol.
({ protocol: "smtp" }) satisfies Schemas["NewSubscription"];
// @ts-expect-error A message needs a body.
await fanlog.POST("/v1/topics/{topicId}/messages", { params: { path }, body: { eventType: "invoice.paid" } });

// A reply that is one of two models has their common fields, and the others once it is narrowed.
const page = await ok(fanlog.GET("/v1/topics/{topicId}/messages", { params: { path } }));
page.messages[0]?.clientRef satisfies string | undefined;
// @ts-expect-error Only a page of the log has it.
page.nextOffset;
if ("nextOffset" in page) page.nextOffset satisfies number;
else page.nextPageToken satisfies string | null;

// A reply that may be empty must be checked.
const purge = await ok(fanlog.DELETE("/v1/topics/{topicId}", { params: { path, query: { purge: true } } }));
// @ts-expect-error A 204 has no job.
purge.jobId;
if (purge) purge.jobId satisfies string;
