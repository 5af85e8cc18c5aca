import type { Cut } from "@yuuki/client";
import { ArtifactDialog } from "../dialogs/ArtifactDialog";
import { t } from "../labels";
import { size } from "../labels/format";
import { useAnswer } from "../parts/async";
import { Button } from "../parts/controls";
import { client } from "../state/connection";

/** Says that a field was cut, and leads to the whole of it. */
export function CutNote({ cut }: { cut?: Cut | null }) {
  if (!cut) return null;
  return [cut, ...(cut.also ?? [])].map(({ field, bytes, artifactId }) =>
    artifactId ? (
      <Button key={field} className="link cut" dialog={<ArtifactDialog artifactId={artifactId} />}>
        {t.cut(size(bytes))}
      </Button>
    ) : (
      <p key={field} className="faint cut">
        {t.errors.cut_lost}
      </p>
    ),
  );
}

export function Picture({ artifactId, mediaType, name }: { artifactId: string; mediaType: string; name: string }) {
  const { value, error } = useAnswer(() => client.readArtifact(artifactId, "base64"), [artifactId]);
  return (
    <img className="picture" src={value && `data:${mediaType};base64,${value}`} alt={name} title={error ?? name} />
  );
}
