import mlflow
import shop
from mlflow.entities import Document
from openai import OpenAI
from own_loop import converse

mlflow.openai.autolog()

TOOLS = {tool.__name__: mlflow.trace(tool, span_type="TOOL") for tool in (shop.find_ticket, shop.send_text)}


@mlflow.trace(span_type="RETRIEVER")
def search(query):
    return [
        Document(text, {"doc_uri": f"{name}.md", "score": score}, name)
        for name, text, score in shop.search(query)
    ]


@mlflow.trace(span_type="AGENT")
def front_desk(question):
    mlflow.update_current_trace(tags={"session_id": "chat-7", "user_id": "ada", "plan": "gold"})
    pages = " ".join(page.page_content for page in search(question))
    return converse(OpenAI(max_retries=0).chat.completions.create, TOOLS, question, pages)


print(front_desk(shop.QUESTION))
