import { Component, type ReactNode } from "react";
import { refusalOf } from "../api/refusals";
import { RefusalNotice } from "../ui/Notice";

interface Props {
  /** Going to another address clears the fault. */
  at: string;
  children: ReactNode;
}

/** Keeps a page that throws from taking the navigation with it. */
export class Fault extends Component<Props, { at: string; error: unknown }> {
  state = { at: this.props.at, error: null as unknown };

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  static getDerivedStateFromProps({ at }: Props, state: { at: string }) {
    return at === state.at ? null : { at, error: null };
  }

  render() {
    return this.state.error ? <RefusalNotice refusal={refusalOf(this.state.error)} /> : this.props.children;
  }
}
