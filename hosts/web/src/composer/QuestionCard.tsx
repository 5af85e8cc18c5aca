import type { Question } from "@yuuki/client";
import { MessageCircleQuestion } from "lucide-react";
import { t } from "../labels";
import { Button, Form, Problem } from "../parts/controls";
import { client } from "../state/connection";
import { useDraft } from "../state/drafts";
import { useAnswering } from "./answering";
import { ReplyInput, RequestCard } from "./RequestCard";

export function QuestionCard({ question }: { question: Question }) {
  const { text } = useDraft(question.id);
  const { answer, disabled, error } = useAnswering();
  const respond = (reply?: string) =>
    answer(() => client.request("question.respond", { questionId: question.id, answer: reply }));
  const answers = (
    <>
      {question.choices.length > 0 && (
        <div className="choices">
          {question.choices.map((choice, index) => (
            <Button key={index} disabled={disabled} onClick={() => respond(choice)}>
              {question.shown?.choices?.[index] ?? choice}
            </Button>
          ))}
        </div>
      )}
      <Form className="cluster" onSubmit={() => respond(text)}>
        <ReplyInput id={question.id} label={t.yourAnswer} disabled={disabled} />
        <Button type="submit" className="button primary" disabled={disabled || !text.trim()}>
          {t.answer}
        </Button>
        <Button className="quiet" disabled={disabled} onClick={() => respond()}>
          {t.skip}
        </Button>
      </Form>
      <Problem text={error} />
    </>
  );
  return (
    <RequestCard record={question} icon={MessageCircleQuestion} answers={answers}>
      <p className="plain">{question.shown?.text ?? question.text}</p>
    </RequestCard>
  );
}
