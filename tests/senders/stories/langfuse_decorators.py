import shop
from langfuse import get_client, observe, propagate_attributes
from langfuse.openai import OpenAI
from own_loop import converse

TOOLS = {tool.__name__: observe(as_type="tool")(tool) for tool in (shop.find_ticket, shop.send_text)}


@observe(as_type="retriever")
def search(query):
    return [{"id": name, "content": text, "score": score} for name, text, score in shop.search(query)]


@observe(as_type="agent")
def front_desk(question):
    get_client().score_current_trace(name="helpful", value=0.25)
    pages = " ".join(page["content"] for page in search(question))
    return converse(OpenAI(max_retries=0).chat.completions.create, TOOLS, question, pages)


with propagate_attributes(session_id="chat-7", user_id="ada", version="1.4.0", tags=["web"]):
    print(front_desk(shop.QUESTION))
