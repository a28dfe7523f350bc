// What the console and the portal both need to know of a subscription's state.

export const isUnconfirmed = ({ status }) => status === "PendingConfirmation";
export const isStopped = ({ status }) => status === "Paused" || status === "Disabled";

/** The endpoint that was last asked for, even if it has yet to confirm. */
export const latestEndpoint = ({ pendingEndpoint, endpoint }) => pendingEndpoint ?? endpoint;

/** For a message's state at one subscription. */
export const isWaiting = ({ detail }) => detail === "queued" || detail === "retrying";
