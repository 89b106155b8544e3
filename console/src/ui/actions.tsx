import { useMutation } from "@tanstack/react-query";
import { useRef, useState, type ReactNode } from "react";
import { flushSync } from "react-dom";
import type { Role } from "../api/graphql";
import { refusalOf } from "../api/refusals";
import { useMay } from "../shell/viewer";
import { Dialog, useTell } from "./Dialog";
import { Form, type Look } from "./Form";
import { RefusalNotice } from "./Notice";
import type { Values } from "./values";

interface Action {
  label: string;
  look?: Look;
  /** A member with a lesser role does not see it. */
  needs?: Role;
  disabled?: boolean;
}

/** Acts on one click. For what is free and easily undone. */
export function ActionButton({
  label,
  look,
  needs,
  disabled,
  onClick,
}: Action & { onClick: () => Promise<unknown> }) {
  const tell = useTell();
  const sending = useMutation({
    mutationFn: onClick,
    onError: (error) => tell(label, <RefusalNotice refusal={refusalOf(error)} />),
  });
  if (!useMay(needs)) return null;
  return (
    <button
      type="button"
      className={look}
      disabled={disabled}
      aria-disabled={sending.isPending}
      onClick={() => sending.isPending || sending.mutate()}
    >
      {label}
    </button>
  );
}

interface FormDialogProps extends Action {
  title?: string;
  /** The second button's words. By default, the first's. */
  submit?: string;
  /** It destroys something or stops a service. */
  isDangerous?: boolean;
  wide?: boolean;
  onSubmit: (values: Values) => Promise<unknown>;
  /** Rendered, and so read from the server, only while it is open. */
  children: ReactNode;
}

/** A button that opens a form, and acts on a second click. */
export function FormDialog(props: FormDialogProps) {
  const { label, title = label, submit = label } = props;
  const [isOpen, setOpen] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  if (!useMay(props.needs)) return null;

  function close() {
    flushSync(() => setOpen(false));
    opener.current?.focus();
  }

  return (
    <>
      <button
        ref={opener}
        type="button"
        className={props.look}
        disabled={props.disabled}
        onClick={() => setOpen(true)}
      >
        {label}
      </button>
      {isOpen && (
        <Dialog title={title} wide={props.wide} onClose={close}>
          <Form
            submit={submit}
            look={props.isDangerous ? "danger" : "primary"}
            onSubmit={(values) => props.onSubmit(values).then(close)}
            onCancel={close}
          >
            {props.children}
          </Form>
        </Dialog>
      )}
    </>
  );
}
