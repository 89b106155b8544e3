import { useState, type ChangeEvent } from "react";
import { useLocation } from "wouter";

/** Goes to a job's page once it has started. */
export function useOpen(path: (uid: string) => string): (started: { uid: string }) => void {
  const [, navigate] = useLocation();
  return ({ uid }) => navigate(path(uid));
}

/** A number that a preview follows, and the props of its input. The server says when it is out of range. */
export function useWholeNumber(initial: number) {
  const [typed, setTyped] = useState(String(initial));
  const onChange = (event: ChangeEvent<HTMLInputElement>) => setTyped(event.target.value);
  const input = { type: "number", min: 1, required: true, value: typed, onChange };
  return [Math.trunc(Number(typed)), input] as const;
}
