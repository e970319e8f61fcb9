import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Takes what the payload scripts sent, checks it, and answers on the same queues. */
public class AnswerPayloads {
    public static void main(String[] arguments) throws Exception {
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres";
        try (Connection connection = DriverManager.getConnection(url, "postgres", System.getenv("PGPASSWORD"))) {
            take(connection, "orders", "large",
                "{'id': 12345678901234567890.123456789, 'customer': 'Zo\u00eb', 'placed': '2030-01-31T09:30:00', "
                    + "'seal': '00FF', 'lines': [{'sku': 'pen', 'quantity': 2}, {'sku': 'ink', 'quantity': null}]}");
            take(connection, "letters", null, "{'text': 'dear; reader', 'properties': {'Colour': 'red', 'pages': 3}}");
            take(connection, "events", null, "{'kind': 'login', 'tries': 2}");

            send(connection, "orders",
                "{'id': 1000000000000000000000000000001, 'customer': '\uc11c\uc6b8', "
                    + "'placed': '2031-02-03T04:05:06', 'seal': 'c0de', 'lines': [{'sku': 'cap'}]}");
            send(connection, "letters", "{'text': 'thanks', 'properties': {'Colour': 'blue', 'pages': 1}}");
            send(connection, "events", "{'kind': 'logout'}");
        }
    }

    static void take(Connection connection, String queue, String consumer, String expected) throws SQLException {
        PreparedStatement dequeue =
            connection.prepareStatement("SELECT payload FROM dbms_aq.dequeue(?, consumer_name => ?, wait => 0)");
        dequeue.setString(1, queue);
        dequeue.setString(2, consumer);
        ResultSet message = dequeue.executeQuery();
        String json = message.next() ? new String(message.getBytes(1), StandardCharsets.UTF_8) : "nothing";
        if (!json.equals(expected.replace('\'', '"'))) {
            throw new AssertionError(queue + " gave " + json);
        }
    }

    static void send(Connection connection, String queue, String json) throws SQLException {
        PreparedStatement enqueue = connection.prepareStatement("CALL dbms_aq.enqueue(?, ?)");
        enqueue.setString(1, queue);
        enqueue.setString(2, json.replace('\'', '"'));
        enqueue.executeUpdate();
    }
}
