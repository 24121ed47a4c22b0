import shop
import shop_graph
from langfuse.langchain import CallbackHandler

metadata = {"langfuse_session_id": shop.SESSION, "langfuse_user_id": shop.USER}
print(shop_graph.answer(callbacks=[CallbackHandler()], metadata=metadata))
