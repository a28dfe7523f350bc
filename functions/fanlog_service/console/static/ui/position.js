// Which page of a list is shown: its number, its token, and the tokens of the pages before it.
// Tokens are long, so the address holds only the page's own, and the history entry holds the earlier ones.

import { currentAddress, keepInAddress } from "./address.js";

export const FIRST_PAGE = { number: 1, token: null, earlier: [] };

export function positionOf(list) {
  const { [`${list}.page`]: number, [`${list}.at`]: token } = currentAddress().parameters;
  if (!token) return FIRST_PAGE;
  return {
    number: Math.max(2, parseInt(number) || 2),
    token,
    earlier: history.state?.[`${list}.earlier`] ?? [],
  };
}

export function keepPosition(list, { number, token, earlier }, { replace } = {}) {
  const parameters = { [`${list}.page`]: token && number, [`${list}.at`]: token };
  keepInAddress(parameters, { replace, state: { [`${list}.earlier`]: earlier } });
}

export const pageAfter = ({ number, token, earlier }, next) => ({
  number: number + 1,
  token: next,
  earlier: [...earlier, token],
});

/** Null on the first page, and where a shared link has brought no earlier tokens. */
export function pageBefore({ number, earlier }) {
  if (number === 2) return FIRST_PAGE;
  return earlier.length > 0
    ? { number: number - 1, token: earlier.at(-1), earlier: earlier.slice(0, -1) }
    : null;
}
