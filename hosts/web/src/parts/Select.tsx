import type { ComponentProps } from "react";

type Props = { options: [value: string, name: string][]; onChange: (value: string) => void };

export function Select({ options, onChange, ...rest }: Props & Omit<ComponentProps<"select">, "onChange">) {
  return (
    <select className="input" onChange={({ target }) => onChange(target.value)} {...rest}>
      {options.map(([value, name]) => (
        <option key={value} value={value}>
          {name}
        </option>
      ))}
    </select>
  );
}
