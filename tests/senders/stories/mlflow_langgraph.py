import mlflow
import shop_graph

mlflow.langchain.autolog()

print(shop_graph.answer())
