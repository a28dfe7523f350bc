import { time } from "../ui/format.js";

/** The values of `health` that need attention, worst first. */
export const CONCERNS = {
  failing: "Failing",
  disabled: "Disabled",
  paused: "Paused",
  pending: "Pending confirmation",
};

/** A subscription's health in one word, with `advice` if it is confirmed and needs attention. */
export function healthOf({ status, statusReason, failingSince, breakerOpen }) {
  if (status === "PendingConfirmation") {
    return { label: "Pending confirmation", tone: "warn" };
  }
  if (status === "Disabled") {
    const advice = `Disabled${statusReason ? `: ${statusReason}` : ""}. Resume it once the cause is fixed.`;
    return { label: "Disabled", tone: "bad", advice };
  }
  if (status === "Paused") {
    return { label: "Paused", tone: "warn", advice: "Messages collect in the backlog until you resume." };
  }
  if (failingSince) {
    const probing = breakerOpen && " Delivery is held back, and resumes when a probe gets through.";
    return {
      label: "Failing",
      tone: "bad",
      advice: ["Every attempt has failed since ", time(failingSince), ".", probing],
    };
  }
  return { label: "Healthy", tone: "good" };
}
