// Which view an address shows.

import { deadLettersView } from "./views/dead-letters.js";
import { deliveryView } from "./views/delivery.js";
import { filterTesterView } from "./views/filter-tester.js";
import { inboundView } from "./views/inbound.js";
import { messageView } from "./views/message.js";
import { outboundSearchView } from "./views/outbound-search.js";
import { outboundView } from "./views/outbound.js";
import { overviewView } from "./views/overview.js";
import { routeView } from "./views/route.js";
import { routesView } from "./views/routes.js";
import { searchView } from "./views/search.js";
import { subscriptionView } from "./views/subscription.js";
import { subscriptionsView } from "./views/subscriptions.js";
import { suppressionsView } from "./views/suppressions.js";
import { topicView } from "./views/topic.js";
import { topicsView } from "./views/topics.js";

export const PAGES = {
  "/overview": overviewView,
  "/search": searchView,
  "/topics": topicsView,
  "/topics/:topicId": topicView,
  "/topics/:topicId/messages/:messageId": messageView,
  "/subscriptions": subscriptionsView,
  "/subscriptions/:subscriptionId": subscriptionView,
  "/subscriptions/:subscriptionId/messages/:messageId": deliveryView,
  "/dead-letters": deadLettersView,
  "/filter-tester": filterTesterView,
  "/routes": routesView,
  "/routes/:routeId": routeView,
  "/outbound": outboundSearchView,
  "/outbound/:outboundId": outboundView,
  "/inbound": inboundView,
  "/suppressions": suppressionsView,
};
