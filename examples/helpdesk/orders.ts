import { createHash } from "node:crypto";

export interface Order {
  id: string;
  placed_on: string;
  item: string;
  quantity: number;
  total_usd: number;
}

export interface Parcel {
  order_id: string;
  carrier: string;
  status: "in_transit" | "delivered";
  arrival: string;
}

const PRICES = Object.entries({
  "Ceramic mug": 14,
  "Coffee grinder": 89,
  "Desk lamp": 52,
  "Fountain pen": 36,
  "Linen notebook": 18,
  "Travel kettle": 44,
  "Wool blanket": 120,
});
const DAY_MS = 24 * 60 * 60 * 1000;
const DAYS_IN_TRANSIT = 5;

/** Three to five orders, made up from the customer's name and so the same on every call. */
export function ordersOf(customer: string): Order[] {
  const dice = createHash("sha256").update(customer).digest();
  const roll = (die: number, sides: number): number => dice.readUInt32BE(die) % sides;
  const first = roll(0, PRICES.length);
  const basket = [...PRICES, ...PRICES].slice(first, first + 3 + roll(1, 3));
  return basket.map(([item, price], age) => {
    const quantity = 1 + roll(2 + age, 3);
    const daysAgo = 1 + 9 * age + roll(8 + age, 3);
    return {
      id: `A-${10_000 + roll(16, 80_000) - 137 * age}`,
      placed_on: dayOf(Date.now() - daysAgo * DAY_MS),
      item,
      quantity,
      total_usd: quantity * price,
    };
  });
}

export function parcelOf({ id, placed_on, quantity }: Order): Parcel {
  const arrival = Date.parse(placed_on) + DAYS_IN_TRANSIT * DAY_MS;
  return {
    order_id: id,
    carrier: quantity > 1 ? "Acme Freight" : "Acme Post",
    status: arrival > Date.now() ? "in_transit" : "delivered",
    arrival: dayOf(arrival),
  };
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}
