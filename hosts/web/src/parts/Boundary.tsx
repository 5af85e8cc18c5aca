import { Component, type ReactNode } from "react";
import { t } from "../labels";

/** One record that cannot be drawn must not take the page with it. */
export class Boundary extends Component<{ children: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    return this.state.failed ? <p className="line">{t.cannotDraw}</p> : this.props.children;
  }
}
