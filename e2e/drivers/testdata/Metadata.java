import java.sql.*;
import java.util.*;
import org.postgresql.PGConnection;

public class Metadata {
    public static void main(String[] args) throws Exception {
        // The driver reads no variables by itself.
        var env = System.getenv();
        var url = "jdbc:postgresql://%s:%s/%s?sslmode=%s".formatted(env.get("PGHOST"), env.get("PGPORT"), env.get("PGDATABASE"), env.get("PGSSLMODE"));
        try (var conn = DriverManager.getConnection(url, env.get("PGUSER"), env.get("PGPASSWORD"))) {
            introspect(conn.getMetaData());
            query(conn);
        }
    }

    static void introspect(DatabaseMetaData meta) throws SQLException {
        System.out.println(List.of(meta.getDatabaseProductVersion(), meta.getSQLKeywords(), meta.getMaxTableNameLength(), meta.getDefaultTransactionIsolation()));
        meta.getCatalogs().close();
        show(meta.getSchemas());
        show(meta.getTables(null, "public", "%", null));
        show(meta.getColumns(null, "public", "%", "%"));
        show(meta.getColumns(null, "payroll", "salaries", "%"));
        show(meta.getPrimaryKeys(null, "public", "orders"));
        show(meta.getImportedKeys(null, "public", "Order Lines"));
        show(meta.getExportedKeys(null, "public", "countries"));
        show(meta.getIndexInfo(null, "public", "customers", false, false));
        show(meta.getBestRowIdentifier(null, "public", "customers", DatabaseMetaData.bestRowSession, true));
        show(meta.getTablePrivileges(null, "public", "%"));
        show(meta.getColumnPrivileges(null, "public", "countries", "%"));
        show(meta.getFunctions(null, "public", "with%"));
        show(meta.getFunctionColumns(null, "public", "with_tax", "%"));
        show(meta.getProcedures(null, "public", "%"));
        show(meta.getProcedureColumns(null, "public", "restock", "%"));
        show(meta.getUDTs(null, "public", "%", null));
        show(meta.getTypeInfo());
    }

    static void query(Connection conn) throws Exception {
        conn.setSchema("public");
        conn.setClientInfo("ApplicationName", "report");
        conn.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
        conn.setReadOnly(true);
        conn.setAutoCommit(false);
        System.out.println(List.of(conn.isValid(30), conn.getSchema(), conn.getTransactionIsolation()));
        try (var statement = conn.prepareStatement("select * from customers where id = any(?) order by id")) {
            var columns = statement.getMetaData();
            System.out.println(List.of(columns.isAutoIncrement(1), columns.getColumnTypeName(3), columns.isNullable(2)));
            for (long id = 1; id <= 7; id++) { // the fifth run names the statement, and later ones are binary
                statement.setArray(1, conn.createArrayOf("int8", new Long[] {id, id + 10}));
                show(statement.executeQuery());
            }
        }
        var savepoint = conn.setSavepoint();
        try (var statement = conn.createStatement()) {
            statement.setFetchSize(16);
            show(statement.executeQuery("select * from order_totals order by id"));
        }
        conn.rollback(savepoint);
        conn.unwrap(PGConnection.class).getCopyAPI().copyOut("copy countries to stdout", System.out);
        conn.commit();
        conn.setAutoCommit(true);
        conn.setReadOnly(false); // as a pool does when it takes a connection back
    }

    static void show(ResultSet rows) throws SQLException {
        if (!rows.next()) {
            throw new SQLException("no rows");
        }
        do {
            var values = new ArrayList<String>();
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                values.add(rows.getString(i));
            }
            System.out.println(values);
        } while (rows.next());
    }
}
