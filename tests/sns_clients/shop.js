// A publisher and its receiver, written for Amazon SNS. Only the validator's host pattern is Fanlog's.

import { on, once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import * as aws from "@aws-sdk/client-sns";
import MessageValidator from "sns-validator";

const validator = new MessageValidator(new RegExp(process.env.CERTIFICATE_HOST));
const validate = promisify(validator.validate.bind(validator));

const server = createServer().listen(0, "127.0.0.1");
const requests = on(server, "request");
await once(server, "listening");

async function receive() {
  const [request, response] = (await requests.next()).value;
  const body = await text(request);
  response.end();
  return validate(body);
}

const sns = new aws.SNSClient();
const { TopicArn } = await sns.send(
  new aws.CreateTopicCommand({ Name: `shop-${process.argv[2]}`, Attributes: { SignatureVersion: process.argv[2] } }),
);
await sns.send(
  new aws.SubscribeCommand({
    TopicArn,
    Protocol: "http",
    Endpoint: `http://127.0.0.1:${server.address().port}/`,
    Attributes: { FilterPolicy: JSON.stringify({ total: [{ numeric: [">", 100] }] }) },
  }),
);
await sns.send(new aws.ConfirmSubscriptionCommand({ TopicArn, Token: (await receive()).Token }));

const order = (total) => ({
  Id: total,
  Subject: "Order",
  Message: `${total} € + "VAT"\n`,
  MessageAttributes: { total: { DataType: "Number", StringValue: total } },
});
await sns.send(new aws.PublishBatchCommand({ TopicArn, PublishBatchRequestEntries: ["5", "150"].map(order) }));
const notification = await receive();
const forged = await validate({ ...notification, Message: "forged" }).catch((error) => error.message);
const missing = await sns
  .send(new aws.PublishCommand({ TopicArn: `${TopicArn}x`, Message: "m" }))
  .catch((error) => error.name);

console.log(JSON.stringify({ notification, forged, missing }));
server.closeAllConnections();
server.close();
